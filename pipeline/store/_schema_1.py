"""The description in a saved run of format 1, as today's schema."""

from pathlib import PurePosixPath
from typing import Any


def schema(description: dict[str, Any]) -> dict[str, Any]:
    def bare(spec: Any) -> Any:
        return spec | {"file": PurePosixPath(spec["file"]).name} if spec else None

    remembered, submission = description["remembered"], description["submission"]
    order = {"test_digest": remembered["test_digest"], "rows": remembered["sample_order"]}
    return {
        "name": description["name"],
        "layout": description["layout"],
        "published": remembered["published"],
        "roles": description["roles"],
        "train": bare(description["train"]),
        "test": bare(description["test"]),
        "sides": list(map(bare, description["sides"])),
        "submission": submission | {"sample": bare(submission["sample"])},
        "sample_order": order if order["rows"] else None,
        "code_pages": [remembered["code_page"]] if remembered["code_page"] else [],
        "id_digits": remembered["id_digits"],
        "dated": remembered["dated"],
    }

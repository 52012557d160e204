"""From a competition's files to typed tables, and from predictions to a submission.

Names are imported on first use, so that ``pipeline.inputs.sources`` loads without pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.inputs.competition import Competition, load
    from pipeline.inputs.description import Description
    from pipeline.inputs.ids import read_ids
    from pipeline.inputs.later import read_rows, read_side
    from pipeline.inputs.numbers import read_numbers
    from pipeline.inputs.starter import write_description
    from pipeline.inputs.submission import SubmissionForm
    from pipeline.inputs.table import Table, read_table

__all__ = [
    "Competition",
    "Description",
    "SubmissionForm",
    "Table",
    "load",
    "read_ids",
    "read_numbers",
    "read_rows",
    "read_side",
    "read_table",
    "write_description",
]

_HOMES = {
    "Competition": "competition",
    "Description": "description",
    "SubmissionForm": "submission",
    "Table": "table",
    "load": "competition",
    "read_ids": "ids",
    "read_numbers": "numbers",
    "read_rows": "later",
    "read_side": "later",
    "read_table": "table",
    "write_description": "starter",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

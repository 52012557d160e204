"""The command line of a run, from which the report makes those of the next steps."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from ratecraft.pipeline.settings.options import Options


@dataclass(frozen=True)
class Invocation:
    """``data`` is empty for the demo. ``flags`` are those that were not left at their defaults."""

    data: str
    out: Path
    preset: str
    flags: dict[str, str]

    @classmethod
    def of(cls, options: Options) -> "Invocation":
        flags = {
            "split": options.split,
            "metric": options.metric,
            "features": isinstance(options.features, Path) and options.features,
            "seed": options.seed,
            "out": options.out != Path() and options.out,
        }
        # Tables and settings that were given in Python have no path that lasts.
        data = "DATA" if options.settings else str(options.data or "")
        stated = {name: str(value) for name, value in flags.items() if value}
        return cls(data, options.out, options.preset, stated)

    def command(self, verb: str = "run", **changes: str) -> str:
        flags = {"preset": self.preset} | self.flags | changes
        if verb == "init":
            flags = {name: value for name, value in flags.items() if name == "split"}
        data = f"./{self.data}" if self.data.startswith("-") else self.data
        words = [word for name, value in flags.items() if value for word in (f"--{name}", value)]
        return shlex.join(["ratecraft", verb, *filter(None, [data]), *words])

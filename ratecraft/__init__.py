"""Ratings and side tables in; a validated leaderboard, a report and a submission out.

import ratecraft

run = ratecraft.run("my/folder", preset="fast")
run.submission
"""

from typing import TYPE_CHECKING, Any

from ratecraft.pipeline.errors import UserError

if TYPE_CHECKING:
    from ratecraft.interface import Ranking, Run, Saved, load, rank, run

__all__ = ["Ranking", "Run", "Saved", "UserError", "load", "rank", "run"]


def __getattr__(name: str) -> Any:
    """The libraries load on first use, so that ``ratecraft --help`` answers at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ratecraft import interface

    return getattr(interface, name)

"""Small charts as inline SVG. Names from users' files go in the HTML around them, never in here."""

import io
import re
from collections.abc import Callable, Sequence

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

ACCENT = "#2f6fd6"
PALETTE = (ACCENT, "#e08a1e", "#2a9d73", "#d1495b", "#8b62c9", "#1fa6bd", "#a07850", "#d672b5")
DASHES = ("solid", "dashed", "dotted")
# Stand-ins for the page's own colours, which follow the reader's light or dark setting.
THEMED = {"#000001": "var(--muted)", "#000002": "var(--rule)"}
MUTED, RULE = THEMED
STYLE: dict = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ratecraft",
    "font.size": 10,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": RULE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}

Line = tuple[np.ndarray, np.ndarray]


def stroke(position: int) -> tuple[str, str]:
    """The colour and dashes of a chart's line, for its legend too."""
    return PALETTE[position % len(PALETTE)], DASHES[position // len(PALETTE) % len(DASHES)]


def compared(lines: Sequence[Line], across: str, up: str) -> Markup:
    def draw(axes: Axes) -> None:
        for position, line in enumerate(lines):
            colour, dashes = stroke(position)
            axes.plot(*line, color=colour, linestyle=dashes, marker="o", markersize=3)

    return _chart(draw, across, up, whole_steps=True)


def learning(curves: Sequence[Sequence[float]]) -> Markup:
    """A line per fold. The first steps may run off the top, so that the rest can be read."""

    def draw(axes: Axes) -> None:
        for curve in curves:
            axes.plot(np.arange(len(curve)) + 1, curve, color=ACCENT, alpha=0.7, linewidth=1.2)
        settled = np.concatenate([curve[len(curve) // 20 :] for curve in curves])
        if margin := 0.08 * np.ptp(settled):
            axes.set_ylim(settled.min() - margin, settled.max() + margin)

    return _chart(draw, "Epoch, sweep or tree", "Error", whole_steps=True)


def calibration(predicted: np.ndarray, actual: np.ndarray) -> Markup:
    def draw(axes: Axes) -> None:
        axes.axline((predicted[0], predicted[0]), slope=1, color=MUTED, linestyle=":", linewidth=1)
        axes.plot(predicted, actual, "o", color=ACCENT, markersize=4.5)

    return _chart(draw, "Mean prediction", "Mean rating")


def residuals(errors: np.ndarray) -> Markup:
    def draw(axes: Axes) -> None:
        reach = float(np.quantile(np.abs(errors), 0.999)) or 1.0
        counts, edges = np.histogram(errors, 41, (-reach, reach))
        axes.stairs(100 * counts / len(errors), edges, fill=True, color=ACCENT, alpha=0.8)

    return _chart(draw, "Rating less prediction", "Rows, %")


def _chart(draw: Callable[[Axes], None], across: str, up: str, whole_steps: bool = False) -> Markup:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(4.0, 2.7))
        axes = figure.add_axes((0.17, 0.17, 0.8, 0.79), xlabel=across, ylabel=up)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=whole_steps, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        draw(axes)
        buffer = io.StringIO()
        blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(buffer, format="svg", transparent=True, metadata=blank)
    svg = buffer.getvalue()
    # Several charts share a page, so the ids and the style sheet of each have to go.
    svg = re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :], flags=re.S)
    for stand_in, colour in THEMED.items():
        svg = svg.replace(stand_in, colour)
    return Markup(svg.replace("<svg", f'<svg role="img" aria-label="{up} against {across}"', 1))

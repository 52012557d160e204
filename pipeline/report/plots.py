"""Small charts as inline SVG. Names from users' files go in the HTML around them, never in here."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.optimize import isotonic_regression

ACCENT = "#2f6fd6"
# Colour, dashes and marker. Each differs in all three, and the second shows through the first.
STROKES = (
    (ACCENT, "solid", "o"),
    ("#d1495b", "dashed", "x"),
    ("#1f8f68", "dashdot", "s"),
    ("#c97a12", "dotted", "^"),
    ("#8b62c9", (0, (6, 2)), "D"),
    ("#1590a8", (0, (3, 1, 1, 1, 1, 1)), "v"),
)
LEADER = {"arrowstyle": "-", "lw": 0.6, "relpos": (0, 0.5), "shrinkB": 4}
LABEL_GAP = 0.085  # of the plot's height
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


def compared(lines: Mapping[str, Line], across: str, up: str) -> Markup:
    """Each line has its name at its end, moved up or down where the ends are close."""

    def draw(axes: Axes) -> None:
        for line, (colour, dashes, marker) in zip(lines.values(), cycle(STROKES)):
            axes.plot(*line, color=colour, ls=dashes, lw=1.4, marker=marker, ms=5, mfc="none")
        low, high = axes.get_ylim()
        ends = np.array([(values[-1] - low) / (high - low) for _, values in lines.values()])
        gaps = LABEL_GAP * np.arange(len(ends))
        heights = isotonic_regression(np.sort(ends) - gaps).x.clip(0, 1 - gaps[-1]) + gaps
        places = heights[np.argsort(np.argsort(ends))]
        for (name, (x, y)), (colour, *_), place in zip(lines.items(), cycle(STROKES), places):
            leader = LEADER | {"color": colour}
            style: dict = {"color": colour, "va": "center", "arrowprops": leader}
            axes.annotate(name, (x[-1], y[-1]), (1.06, place), textcoords="axes fraction", **style)

    return _chart(draw, across, up, whole_steps=True, labelled=True)


def learning(curves: Sequence[Sequence[float]], across: str, up: str) -> Markup:
    """A line per fold. The first steps may run off the top, so that the rest can be read."""

    def draw(axes: Axes) -> None:
        for curve in curves:
            axes.plot(np.arange(len(curve)) + 1, curve, color=ACCENT, alpha=0.7, linewidth=1.2)
        settled = np.concatenate([curve[len(curve) // 20 :] for curve in curves])
        if margin := 0.08 * np.ptp(settled):
            axes.set_ylim(settled.min() - margin, settled.max() + margin)

    return _chart(draw, across, up, whole_steps=True)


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

    return _chart(draw, "Prediction less rating", "Rows, %")


def _chart(
    draw: Callable[[Axes], None],
    across: str,
    up: str,
    whole_steps: bool = False,
    labelled: bool = False,
) -> Markup:
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(4.9, 2.9) if labelled else (4.0, 2.7))
        left, width = (0.125, 0.49) if labelled else (0.18, 0.79)
        axes = figure.add_axes((left, 0.17, width, 0.79), xlabel=across, ylabel=up)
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

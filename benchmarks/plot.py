"""The plot of error against time."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from ratecraft.pipeline.store import files

OWN, PEERS = "#1f6fb2", "#777777"
PLACES = {  # of a point's label, by its style
    "s": ((7, 0), "left", "center"),
    "D": ((0, 7), "center", "bottom"),
    "o-": ((0, -8), "center", "top"),
}


def error_against_time(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(7.5, 4.6), layout="constrained")
    axes = figure.subplots()
    own, whole = table["system"].str.startswith("Ratecraft"), table["out_of_fold_rmse"].notna()
    for rows, colour, style, label in (
        (table[~own], PEERS, "s", "Peers: one fit, one core"),
        (table[own & ~whole], OWN, "D", "Ratecraft: one fit, one core"),
        (table[whole], OWN, "o-", f"Ratecraft presets: whole run, {table['cores'].max()} cores"),
    ):
        axes.plot(rows["seconds"], rows["rmse"], style, color=colour, label=label)
        offset, across, up = PLACES[style]
        for row in rows.itertuples():
            gap = " " if style == "s" else "\n"
            axes.annotate(
                f"{row.system.removeprefix('Ratecraft ')}{gap}{row.rmse:.2f}",
                (row.seconds, row.rmse),
                xytext=offset,
                textcoords="offset points",
                horizontalalignment=across,
                verticalalignment=up,
                fontsize=8,
                color=colour,
            )
    axes.set(xscale="log", xlabel="Seconds", ylabel="RMSE on hidden ratings")
    axes.set_title(table["data"].iloc[0], loc="left")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(0.12, 0.14)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    axes.legend(frameon=False, fontsize=9)
    with files.replacing(path) as file:
        figure.savefig(file, format="png", dpi=150)

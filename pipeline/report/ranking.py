"""The ranking track's part of the report, from the tables that it wrote."""

from pathlib import Path

import pandas as pd

from ratecraft.pipeline.report import page, plots

CURVES = {"mrr": "MRR", "map": "MAP", "kendall_tau": "Kendall tau"}
TITLES = CURVES | {"ndcg": "NDCG"}


def write(out: Path, name: str, synthetic: bool) -> None:
    wide = pd.read_csv(out / "reports" / "ranking.csv", index_col="model")
    metrics = [column for column in wide if column in CURVES or "@" in column]
    facts = wide.drop(columns=metrics).iloc[0].dropna()  # how it was scored: the same for all
    curves = pd.read_csv(out / "reports" / "ranking_curves.csv").dropna(subset="value")
    models = sorted(curves["model"].unique(), key=lambda model: model != "final")
    charts = []
    for metric, title in CURVES.items():
        own = curves[curves["metric"] == metric]
        if len(own):
            table = own.pivot(index="model", columns="length", values="value").reindex(models)
            lines = [(table.columns.to_numpy(), values) for values in table.to_numpy()]
            chart = plots.compared(lines, "List length", title)
            charts.append({"title": title, "svg": chart, "table": table.dropna(how="all")})
    page.write(
        out,
        "ranking",
        name,
        synthetic,
        scores=wide[metrics].rename(columns=_title),
        facts=facts.rename(_title),
        charts=charts,
        legend={model: plots.stroke(position) for position, model in enumerate(models)},
    )


def _title(column: str) -> str:
    metric, at, length = column.partition("@")
    return TITLES.get(metric, metric.replace("_", " ").capitalize()) + at + length

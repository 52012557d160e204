"""The ranking track's part of the report, from the tables that it wrote."""

from pathlib import Path

import pandas as pd

from ratecraft.pipeline.report import page, plots

CURVES = {"mrr": "MRR", "map": "MAP", "kendall_tau": "Kendall tau"}
TITLES = CURVES | {"ndcg": "NDCG"}
FILES = {
    "recommendations.csv": "a list for every user",
    "recommendations.new_user.csv": "the list for anyone else",
    "list_submission.csv": "a row for each wanted user, with the items separated by spaces",
    "ordering.csv": "a score for each test row, to sort each user's items by",
}
MODELS = {
    "final": "What the files hold",
    "pairwise_svd_svm": "The paper's model: Pairwise-SVD with Rank-SVM",
    "pairwise_svd": "The paper's model without Rank-SVM",
    "pairwise_unrated_svm": "The paper's model on pairs of liked and unrated items",
    "user_cf_sum": "Similar users' items, summed: favours popular items",
    "item_cf_sum": "Items like the user's own, summed: favours popular items",
    "user_cf_mean": "Similar users' ratings, averaged: predicts the rating",
    "item_cf_mean": "Ratings of similar items, averaged: predicts the rating",
    "ease": "A linear model from item to item",
    "most_liked": "Baseline: the same list for everyone",
}
PAPER = (
    "pairwise_svd_svm",
    "pairwise_svd",
    "user_cf_sum",
    "item_cf_sum",
    "user_cf_mean",
    "item_cf_mean",
)


def write(out: Path, name: str, synthetic: bool) -> None:
    wide = pd.read_csv(out / "reports" / "ranking.csv", index_col="model")
    metrics = [column for column in wide if column in CURVES or "@" in column]
    facts = wide.drop(columns=metrics).iloc[0].dropna()  # how it was scored: the same for all
    curves = pd.read_csv(out / "reports" / "ranking_curves.csv").dropna(subset="value")
    charts = []
    for metric, title in CURVES.items():
        own = curves[curves["metric"] == metric]
        if len(own):
            table = own.pivot(index="model", columns="length", values="value")
            table = table.loc[own["model"].unique()]
            paper = [model for model in PAPER if model in table.index and PAPER[0] in table.index]
            ours = [model for model in table.index if model not in paper]
            charts.append(
                {
                    "title": title,
                    "table": table,
                    "ours": _plot(table.loc[ours], title),
                    "paper": _plot(table.loc[paper], title),
                }
            )
    page.write(
        out,
        "ranking",
        name,
        synthetic,
        scores=[wide[own].rename(columns=_title) for own in _by_length(metrics)],
        facts=facts.rename(_title),
        charts=charts,
        about=MODELS,
        files={file: what for file, what in FILES.items() if _has_rows(out / "submissions" / file)},
    )


def _by_length(metrics: list[str]) -> list[list[str]]:
    """The columns of a table for each length of list. Those without one go in the first."""
    lengths = list(dict.fromkeys(name.partition("@")[2] for name in metrics if "@" in name)) or [""]
    return [[m for m in metrics if (m.partition("@")[2] or lengths[0]) == n] for n in lengths]


def _plot(table: pd.DataFrame, title: str) -> str:
    lines = {str(model): (row.index.to_numpy(), row.to_numpy()) for model, row in table.iterrows()}
    return plots.compared(lines, "List length", title) if lines else ""


def _has_rows(path: Path) -> bool:
    return path.exists() and not pd.read_csv(path, nrows=1).empty


def _title(column: str) -> str:
    metric, at, length = column.partition("@")
    return TITLES.get(metric, metric.replace("_", " ").capitalize()) + at + length

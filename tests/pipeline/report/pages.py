"""Making and reading the reports of small synthetic runs."""

import html
import re

import pandas as pd

from ratecraft.pipeline.report import ranking

RANKERS = list(ranking.MODELS)


def rank(out, name):
    """Invented scores for every ranker, so close that their lines' ends crowd."""
    for folder in ("reports", "submissions", ".ratecraft"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    metrics = [f"{m}@{n}" for n in (10, 25) for m in ("mrr", "map", "ndcg", "recall", "coverage")]
    scores = pd.DataFrame(0.4321, pd.Index(RANKERS, name="model"), ["kendall_tau", *metrics])
    scores.assign(users_listed=90).to_csv(out / "reports" / "ranking.csv")
    curves = [
        (metric, model, length, length / 100 + at // 2 / 1000)
        for metric in ranking.CURVES
        for at, model in enumerate(RANKERS)
        for length in (5, 10)
    ]
    curves = pd.DataFrame(curves, columns=["metric", "model", "length", "value"])
    curves.to_csv(out / "reports" / "ranking_curves.csv", index=False)
    (out / "submissions" / "recommendations.csv").write_text("user,item,rank,score\n1,2,1,0.5\n")
    (out / "submissions" / "ordering.csv").write_text("user,item,score\n")
    ranking.write(out, name, synthetic=False)


def page(folder):
    return (folder / "out" / "reports" / "report.html").read_text()


def section(folder, name):
    """Its markup. ``top`` is what comes before the first."""
    pattern = r"<h1>(.*?)<nav>" if name == "top" else rf'<section id="{name}">(.*?)</section>'
    return re.search(pattern, page(folder), re.S)[1]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())

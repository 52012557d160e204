"""Text and lists beside each item, collected from synthetic ratings or not."""

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.validation.screening.columns import screen

WORDS = np.array(["", "awful", "poor", "average", "good", "superb"])


@pytest.mark.parametrize("quality", [0.3, 0.7])
@pytest.mark.parametrize("seed", range(2))
def test_only_what_is_collected_from_the_training_rows_alone_is_left_out(tmp_path, quality, seed):
    rng = np.random.default_rng(seed)
    level = rng.normal(3, quality, 1500)
    rows = pd.DataFrame(
        {"user": rng.integers(400, size=5000), "item": rng.integers(1500, size=5000)}
    )
    rows = rows.drop_duplicates(ignore_index=True)
    rows["rating"] = rng.normal(level[rows.item], 1).round().clip(1, 5).astype(int)
    train = rows[:3800]
    train.to_csv(tmp_path / "train.csv", index=False)
    rows[3800:].drop(columns="rating").to_csv(tmp_path / "test.csv", index=False)

    def reviews(some, ratings):
        texts = [f"I found this one {WORDS[r]} on day {n}." for n, r in enumerate(ratings)]
        return pd.Series(texts, some.index).groupby(some.item).agg(" ".join)

    liked = train[train.rating >= 4]
    items = {
        "reviews": reviews(train, train.rating),
        "fans": liked.user.map("u{}".format).groupby(liked.item).agg("|".join),
        "all_reviews": reviews(rows, rows.rating),
        "press": reviews(train, level[train.item].round().clip(1, 5).astype(int)),
        "badge": rows.groupby("item").rating.mean().map("Rated {:.0f}stars by all of us".format),
    }
    pd.DataFrame(items).to_csv(tmp_path / "items.csv")
    competition = screen(load(tmp_path))
    assert list(competition.data.sides[0].values) == ["all_reviews", "press", "badge"]
    assert "reviews, fans (it is collected from each item's" in "".join(competition.notes)

"""Effects planted in synthetic ratings."""

import numpy as np
import pandas as pd
import pytest

from ratecraft.pipeline.report.effects import effects
from ratecraft.pipeline.settings.options import Options
from ratecraft.pipeline.stages.features import prepare
from tests.pipeline.contest import AGE_EFFECT, FAN_EFFECT, write_data


def found(folder):
    features = prepare(Options(folder / "data", folder / "out", "baselines"))
    return {effect.label: effect for effect in effects(features)}


def write(folder, rng, offsets, counts, items=60, **facts):
    """Each user rates ``counts`` items. A fact is about users or items, by its length."""
    user = np.repeat(np.arange(len(counts)), counts)
    item = np.concatenate([rng.permutation(items)[:count] for count in counts])
    rating = 5 + offsets[user] + rng.normal(0, 0.5, items)[item] + rng.normal(0, 0.5, len(user))
    (folder / "data").mkdir(parents=True)
    ratings = pd.DataFrame({"user": user, "item": item, "rating": rating.round(1)})
    ratings.to_csv(folder / "data" / "train.csv", index=False)
    for role, size in (("user", len(counts)), ("item", items)):
        if own := {name: cells for name, cells in facts.items() if len(cells) == size}:
            pd.DataFrame(own).rename_axis(role).to_csv(folder / "data" / f"{role}s.csv")


def test_the_planted_effects_are_found_in_their_columns_units(tmp_path):
    write_data(tmp_path / "data")
    clear = found(tmp_path)
    sizes = {label: effect.size for label, effect in clear.items()}
    assert sizes == pytest.approx({"fan": FAN_EFFECT, "age": AGE_EFFECT}, abs=0.2)
    assert clear["age"].change == "for 10 more"
    users = pd.read_csv(tmp_path / "data" / "users.csv").query("fan == 1").user
    assert clear["fan"].users == users.isin(pd.read_csv(tmp_path / "data" / "train.csv").user).sum()


def test_dates_and_answers_are_set_against_something_plain(tmp_path):
    rng = np.random.default_rng(0)
    days, south, colour = (
        rng.integers(1500, size=300),
        np.arange(300) % 3 == 0,
        np.arange(300) // 100,
    )
    facts = {
        "joined": pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D"),
        "home": np.where(south, "South", "North"),
        "colour": np.array(["Red", "Green", "Blue"])[colour],
    }
    write(tmp_path, rng, 0.4 * days / 365 - south + 0.9 * (colour == 0), [10] * 300, **facts)
    clear = {label: (e.change, round(e.size, 1)) for label, e in found(tmp_path).items()}
    assert clear["joined"] == ("for 1 year later", 0.4)
    assert clear["home: South"] == ("against North", -1.0)
    assert clear["colour: Red"] == ("against the average answer", 0.6)
    assert "home: North" not in clear


@pytest.mark.parametrize("dated", [False, True])
def test_two_columns_that_say_the_same_do_not_hide_their_effect(tmp_path, dated):
    rng = np.random.default_rng(0)
    years = rng.integers(1940, 2000, 300)
    facts = {"motto": [f"Some words of user {n} ({year})" for n, year in enumerate(years)]}
    facts |= {"born": years + rng.integers(2, size=300)} if dated else {}
    write(tmp_path, rng, 0.02 * (years - 1970) + rng.normal(0, 0.5, 300), [10] * 300, **facts)
    ((label, effect),) = found(tmp_path).items()
    assert label == "born, which goes with " * dated + "the year in motto"
    assert effect.is_clear and effect.size == pytest.approx(0.2, abs=0.05)


def test_one_harsh_rater_with_many_ratings_is_no_clear_effect(tmp_path):
    rng = np.random.default_rng(0)
    offsets, counts = np.append(-2, rng.normal(0, 0.7, 199)), [500] + [10] * 199
    write(tmp_path, rng, offsets, counts, 500, town=[f"Town {n // 5}" for n in range(200)])
    assert not any(effect.is_clear for effect in found(tmp_path).values())


def test_facts_about_four_products_are_shown_as_uncertain(tmp_path):
    rng = np.random.default_rng(0)
    write(tmp_path, rng, rng.normal(0, 0.7, 60), [4] * 60, 4, price=[3, 5, 8, 9], new=[0, 1, 1, 0])
    shown = {label: effect.is_clear for label, effect in found(tmp_path).items()}
    assert shown == {"price": False, "new": False}


def test_idle_columns_of_small_surveys_are_shown_but_seldom_called_clear(tmp_path):
    false = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        facts = {f"q{n}": rng.integers(2, size=40 if n < 6 else 15) for n in range(8)}
        write(tmp_path / str(seed), rng, rng.normal(0, 0.7, 40), [8] * 40, 15, **facts)
        shown = found(tmp_path / str(seed)).values()
        assert shown
        false += any(effect.is_clear for effect in shown)
    assert false <= 2

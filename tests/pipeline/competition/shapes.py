"""Invented ratings, and the means to write them in any shape."""

import numpy as np

USERS, ITEMS = range(1, 41), range(1, 31)
_PAIRS = np.random.default_rng(0).permutation([(u, i) for u in USERS for i in ITEMS]).tolist()
TRAINED, ASKED, SPARE = _PAIRS[:400], _PAIRS[400:480], _PAIRS[480:560]
EACH_USER, EACH_ITEM = [(u, 0) for u in USERS], [(0, i) for i in ITEMS]


def rating(user, item):
    return (user * item + user // 3) % 5 + 1


def rows(header, row, over=TRAINED):
    """``row`` may use the user u, item i, rating r, time t, date d, and the row numbers n and m."""
    lines = [
        row.format(
            u=u,
            i=i,
            r=rating(u, i),
            t=10**9 + u * i,
            d=f"2020-01-{u * i % 28 + 1:02}",
            n=n,
            m=n + 1,
        )
        for n, (u, i) in enumerate(over)
    ]
    return "".join(f"{line}\n" for line in filter(None, [header, *lines]))


def blocks(head, row, over, by):
    """The rows under a line for each user (``by`` 0) or item (1)."""
    keys = sorted({pair[by] for pair in over})
    groups = {key: [pair for pair in over if pair[by] == key] for key in keys}
    return "".join(rows(head.format(key, len(own)), row, own) for key, own in groups.items())


def grid(over, empty="", users=USERS):
    return [[rating(u, i) if [u, i] in over else empty for i in ITEMS] for u in users]


def text(table, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in table)


def numbers(rows):
    """The users, items and ratings that were read, less any letters in the ids."""
    ids = [rows.roles[role].str.replace(r"\D", "", regex=True) for role in ("user", "item")]
    found = zip(*ids, *([rows.roles["rating"]] if "rating" in rows.roles else []), strict=True)
    return [[int(value) for value in row] for row in found]


def check(competition, trained=TRAINED, asked=ASKED):
    assert sorted(numbers(competition.data.train)) == sorted([*p, rating(*p)] for p in trained)
    assert sorted(numbers(competition.data.test)) == sorted(asked)


HEADER, ROW = "user,item,rating", "{u},{i},{r}"
RATED, PAIRS = rows(HEADER, ROW), rows("user,item", "{u},{i}", ASKED)

"""Synthetic survey ratings in EMI's file format, with the real files' oddities.

A rating is the sum of planted parts (the user, the track, the user's taste for the artist, age
against the artist's audience) and Gaussian noise. The words and answers hint at those parts.
"""

import numpy as np

from ratecraft.pipeline.competition.source import Source
from ratecraft.pipeline.reading.folder import Folder
from ratecraft.pipeline.reading.sources import File
from ratecraft.pipeline.settings.description import Description

NAME = "Demo (synthetic data)"
USERS, ARTISTS, TRACKS_EACH, WAVES = 2_500, 16, 4, 8
ARTISTS_PER_WAVE = 4
NOISE = 9.0

PRAISE = ["Catchy", "Talented", "Beautiful", "Timeless", "Cool", "Original", "Good lyrics"]
BLAME = ["Boring", "Annoying", "Cheap", "Unoriginal", "Noisy"]
NEUTRAL = ["Current", "Serious", "Youthful", "Laid back"]
WORDS = [*PRAISE, *BLAME, "Good Lyrics", *NEUTRAL]
HEARD = [
    ("Never heard of", "Never heard of"),
    ("Heard of", "Ever heard of"),
    ("Heard of and listened to music EVER", "Ever heard music by"),
    ("Heard of and listened to music RECENTLY", "Listened to recently"),
]
OWNED = [f"Own {amount} of their music" for amount in ("none", "a little", "a lot", "all or most")]
UNSURE = ["Don\xd5t know", "Don\xcdt know", "don`t know"]
IMPORTANT = "Music is important to me but not necessarily more important"
MUSIC = [
    "Music has no particular interest for me",
    "I like music but it does not feature heavily in my life",
    IMPORTANT,
    f"{IMPORTANT} than other hobbies or interests",
    "Music means a lot to me and is a passion of mine",
]
REGIONS = ["North", "South", "Midlands", "Northern Ireland", "North Ireland", ""]
WORKING = ["Employed 30+ hours a week", "Full-time student", "Self-employed", "Other"]
HOURS = ["", "0 Hours", "Less than an hour", "1", "1 hour", "2", "2 hours", "16+ hours"]


def source() -> tuple[Source, float]:
    files, noise_floor = generate()
    folder = Folder("The demo", {file.name: file for file in files})
    return Source(folder, Description(name=NAME)), noise_floor


def generate(seed: int = 0, users: int = USERS) -> tuple[list[File], float]:
    """The four files, and the RMSE that the noise alone leaves on the test rows."""
    rng = np.random.default_rng(seed)
    wave = rng.integers(WAVES, size=users)
    age = rng.integers(14, 82, size=users)
    keenness = rng.normal(size=users)
    taste, style = rng.normal(size=(users, 3)), rng.normal(size=(ARTISTS, 3))
    liking = 4 * taste @ style.T + rng.normal(0, 8, (users, ARTISTS))
    liking += np.outer((age - 48) / 20, rng.normal(0, 4, ARTISTS))
    appeal = np.repeat(rng.normal(0, 6, ARTISTS), TRACKS_EACH)
    appeal += rng.normal(0, 4, len(appeal))

    asked = (2 * wave[:, None] + np.arange(ARTISTS_PER_WAVE)) % ARTISTS
    played = asked[:, :, None] * TRACKS_EACH + np.arange(TRACKS_EACH)
    user, slot = np.nonzero(rng.random((users, played[0].size)) < 0.375)
    track = played.reshape(users, -1)[user, slot]
    artist = track // TRACKS_EACH
    truth = 45 + 7 * keenness[user] + appeal[track] + liking[user, artist]
    rating = np.clip(truth + rng.normal(0, NOISE, len(truth)), 0, 100).round().astype(int)

    rows = np.column_stack([artist, track, user, rating, wave[user]])
    test, train = np.split(rng.permutation(len(rows)), [len(rows) // 3])
    header = "Artist,Track,User,Rating,Time"
    files = {
        "train.csv": _lines(header, rows[train].tolist(), "\r\n"),
        "test.csv": _lines(header, rows[test].tolist(), "\r\n"),
        "users.csv": _users(rng, wave, age, keenness, taste),
        "words.csv": _words(rng, wave, asked, liking),
    }
    floor = np.sqrt(np.mean((rating[test] - truth[test].clip(0, 100)) ** 2))
    return [File.of(name, content) for name, content in files.items()], float(floor)


def _lines(header: str, rows: list[list], end: str = "\n") -> bytes:
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    return (end.join(lines) + end).encode("latin-1")


def _users(
    rng: np.random.Generator,
    wave: np.ndarray,
    age: np.ndarray,
    keenness: np.ndarray,
    taste: np.ndarray,
) -> bytes:
    count = len(age)
    traits = np.column_stack([keenness, taste])[:, np.arange(19) % 4]
    answers = np.clip(50 + 15 * traits + rng.normal(0, 20, traits.shape), 0, 100).round(1)
    answers = answers.astype(object)
    answers[np.outer(wave < 2, np.isin(np.arange(1, 20), [16, 18, 19]))] = ""
    music = np.digitize(keenness + rng.normal(size=count), [-2, -0.7, 0.3, 0.7])
    worded = [
        np.where(wave == 3, "", rng.choice(WORKING, count)),
        rng.choice(REGIONS, count),
        np.array(MUSIC)[music],
        rng.choice(HOURS, count),
        rng.choice(HOURS, count),
    ]
    gender = rng.choice(['"Female"', '"Male"'], count)
    stated_age = np.where(rng.random(count) < 0.01, "", age.astype(str))
    rows = [
        [user, gender[user], stated_age[user]]
        + [f'"{column[user]}"' if column[user] else "" for column in worded]
        + answers[user].tolist()
        for user in rng.permutation(count)[: int(0.94 * count)]
    ]
    names = ["RESPID", "GENDER", "AGE", "WORKING", "REGION", "MUSIC", "LIST_OWN", "LIST_BACK"]
    names += [f"Q{number}" for number in range(1, 20)]
    return _lines(",".join(f'"{name}"' for name in names), rows)


def _words(
    rng: np.random.Generator, wave: np.ndarray, asked: np.ndarray, liking: np.ndarray
) -> bytes:
    user, slot = np.nonzero(rng.random(asked.shape) < 0.99)
    artist, count = asked[user, slot], len(user)
    warmth = liking[user, artist] / liking.std()
    tone = np.array([(word not in BLAME + NEUTRAL) - (word in BLAME) for word in WORDS])
    ticked = rng.logistic(size=(count, len(WORDS))) < 1.4 * np.outer(warmth, tone) - 1.2
    offered = rng.random((WAVES, len(WORDS))) < 0.8
    offered[:, WORDS.index("Good Lyrics")] = ~offered[:, WORDS.index("Good lyrics")]
    offered[:, -1] = np.arange(WAVES) == 0
    flags = np.where(offered[wave[user]], ticked.astype(int).astype(str), "").tolist()
    heard = np.digitize(warmth + rng.normal(size=count), [0, 0.8, 1.6])
    owned = np.digitize(warmth + rng.normal(size=count), [1, 2, 3])
    like = np.clip(50 + 20 * warmth + rng.normal(0, 10, count), 0, 100).round().astype(int)
    rows = []
    for row in range(count):
        own = UNSURE[row % 3] if row % 40 == 0 else OWNED[owned[row]]
        known = [own, like[row]] if heard[row] > 1 else ["", ""]
        words = flags[row] if flags[row][-1] else flags[row][:-1]  # most rows are one cell short
        rows.append(
            [artist[row], user[row], HEARD[heard[row]][int(wave[user[row]] == 5)], *known, *words]
        )
    return _lines(f"Artist,User,HEARD_OF,OWN_ARTIST_MUSIC,LIKE_ARTIST,{','.join(WORDS)},", rows)

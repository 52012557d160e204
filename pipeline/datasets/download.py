"""Fetching the public data sets, each under its owner's terms."""

import hashlib
import http.client
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.sources import files_in
from ratecraft.pipeline.store import files

COMPETITION = "MusicHackathon"
RULES_URL = f"https://www.kaggle.com/c/{COMPETITION}/rules"
EMI_TABLES = {"train.csv", "test.csv", "users.csv", "words.csv"}
MOVIELENS_URL = "https://files.grouplens.org/datasets/movielens/ml-100k.zip"
MOVIELENS_MD5 = "6e47046882bad158b0efbb84cd5cb987"  # of u.data
LARGEST_DOWNLOAD = 64 * 2**20
TIMEOUT_SECONDS = 60


def emi(folder: Path) -> Path:
    """EMI's archive in ``folder``, fetched with the user's own Kaggle client unless it is there."""
    target = folder / f"{COMPETITION}.zip"
    if target.exists():
        return _check_emi(target, f"Move {target} away to download it again.")
    client = shutil.which("kaggle") or shutil.which("kaggle", path=Path(sys.executable).parent)
    if client is None:
        raise UserError(
            "The Kaggle client is not installed. Install it with `pip install kaggle six` (with "
            "Make, add EXTRAS=kaggle), or download the data at "
            f"https://www.kaggle.com/c/{COMPETITION}/data and save it as {target}."
        )
    with tempfile.TemporaryDirectory() as scratch:
        command = [client, "competitions", "download", "-c", COMPETITION, "-p", scratch]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        archives = list(Path(scratch).glob("*.zip"))
        if done.returncode or len(archives) != 1:
            raise UserError(_kaggle_advice(done.stdout + done.stderr))
        files.write(target, _check_emi(archives[0], "Try again.").read_bytes())
    return target


def _check_emi(archive: Path, advice: str) -> Path:
    try:
        missing = EMI_TABLES - {file.base for file in files_in(archive)}
    except UserError as error:
        raise UserError(f"{error}. {advice}") from error
    if missing:
        raise UserError(f"{archive.name} lacks {', '.join(sorted(missing))}. {advice}")
    return archive


def _kaggle_advice(output: str) -> str:
    """By whole phrases, since a traceback through the client's login code may have any cause."""
    lines = output.strip().splitlines() or ["it gave no reason"]
    cause = ([line for line in lines if "Error" in line] or lines)[-1]  # general advice may follow
    if re.search("ConnectionError|ConnectionPool|Connection (aborted|broken)", cause):
        return f"Kaggle could not be reached. Check the network or proxy, and try again: {cause}"
    if re.search(r"\b403 (Client Error|- Forbidden)", output):
        return f"Kaggle refused the download. Accept the competition's rules at {RULES_URL} first."
    if re.search(r"Authentication required|Could not find kaggle\.json|\b401 (Client|-)", output):
        return (
            "The Kaggle client is not logged in. Run `kaggle auth login`, or create an API token "
            "at https://www.kaggle.com/settings and store it as that page says, then try again."
        )
    return f"The Kaggle client did not download {COMPETITION}: {cause}"


def movielens(folder: Path, url: str = MOVIELENS_URL) -> Path:
    """MovieLens 100K's archive in ``folder``, downloaded unless it is there, and verified."""
    target = folder / "ml-100k.zip"
    if target.exists():
        if not _is_movielens(target):
            raise UserError(f"{target} is not MovieLens 100K. Move it away to download it again.")
        return target
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read(LARGEST_DOWNLOAD)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(
            f"{url} could not be downloaded: {error}. Try again, or save it yourself as {target}."
        ) from error
    with tempfile.TemporaryDirectory() as scratch:
        files.write(Path(scratch) / target.name, content)
        if not _is_movielens(Path(scratch) / target.name):
            raise UserError(f"What came from {url} fails its checksum, so it was not kept.")
    files.write(target, content)
    return target


def _is_movielens(archive: Path) -> bool:
    try:
        ratings = [file.read() for file in files_in(archive) if file.base == "u.data"]
    except UserError:
        return False
    digests = [hashlib.md5(content, usedforsecurity=False).hexdigest() for content in ratings]
    return digests == [MOVIELENS_MD5]

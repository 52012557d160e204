import functools
import hashlib
import http.server
import threading
import zipfile

import pytest

from ratecraft.pipeline.datasets import download
from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError

RATINGS = b"1\t10\t4\t881250949\n1\t20\t2\t881250950\n"
FETCHES = """
import zipfile
assert sys.argv[1:5] == ["competitions", "download", "-c", "MusicHackathon"]
with zipfile.ZipFile(sys.argv[6] + "/MusicHackathon.zip", "w") as archive:
    for name in {names}:
        archive.writestr(name + ".csv", "x")
"""


def test_emi_is_fetched_once(client, tmp_path):
    client(FETCHES.format(names=["train", "test", "users", "words"]))
    archive = download.emi(tmp_path / "my data")
    assert len(zipfile.ZipFile(archive).namelist()) == 4
    client("sys.exit(1)")
    assert download.emi(tmp_path / "my data") == archive


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        (None, "not installed"),
        ("raise OSError('Could not find kaggle.json.')", "not logged in"),
        ("print('401 - Unauthorized')", "not logged in"),
        ("print('Authentication required to call the Kaggle API.'); sys.exit(1)", "not logged in"),
        ("sys.exit('404 Client Error: Not Found\\n\\nCheck the name.')", "404 Client Error"),
        ("sys.exit('403 Client Error: Forbidden')", "Accept the competition's rules"),
        ("sys.exit('Connection reset')", "Connection reset"),
        (FETCHES.format(names=["train", "test", "users"]), "lacks words.csv"),
    ],
)
def test_what_is_missing_is_said(client, tmp_path, code, advice):
    if code:
        client(code)
    with pytest.raises(UserError, match=advice):
        download.emi(tmp_path / "data")
    assert not (tmp_path / "data").exists()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with zipfile.ZipFile(tmp_path / "served.zip", "w") as archive:
        archive.writestr("ml-100k/u.data", RATINGS)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_movielens_is_fetched_once(server, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "MOVIELENS_MD5", hashlib.md5(RATINGS).hexdigest())
    archive = download.movielens(tmp_path / "data", f"{server}/served.zip")
    assert len(load(archive).data.train) == 2
    assert download.movielens(tmp_path / "data", f"{server}/gone.zip") == archive


@pytest.mark.parametrize(
    ("name", "message"), [("served.zip", "checksum"), ("", "checksum"), ("gone.zip", "404")]
)
def test_a_wrong_download_is_not_kept(server, tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        download.movielens(tmp_path / "data", f"{server}/{name}")
    assert not (tmp_path / "data").exists()


def test_the_real_archive_passes_its_checksum(server, real_data):
    assert download.movielens(real_data, f"{server}/gone.zip") == real_data / "ml-100k.zip"

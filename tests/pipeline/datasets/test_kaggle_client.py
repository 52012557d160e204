"""The real Kaggle client, with invented credentials, against a stand-in server on loopback."""

import http.server
import io
import json
import socket
import threading
import zipfile
from importlib.util import find_spec

import pytest

from ratecraft.pipeline.datasets import download
from ratecraft.pipeline.errors import UserError

pytestmark = pytest.mark.skipif(not find_spec("kaggle"), reason="needs the kaggle extra")

KEY = {"KAGGLE_USERNAME": "invented", "KAGGLE_KEY": "invented"}
TOKEN = {"KAGGLE_API_TOKEN": "invented"}
# The client has no setting for its address, and looks for credentials as it is imported.
LAUNCHER = """
import os, sys

def confine(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[1] if event == "socket.connect" else arguments[:2]
        if address != ("127.0.0.1", {port}):
            os._exit(99)

sys.addaudithook(confine)
os.environ.clear()
os.environ.update({environment})
os.chdir(os.environ["HOME"])

from kagglesdk import kaggle_env
for name in kaggle_env._env_to_endpoint:
    kaggle_env._env_to_endpoint[name] = "http://127.0.0.1:{port}"

from kaggle.cli import main
sys.exit(main())
"""


class Kaggle(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/IntrospectToken") and self.server.status != 503:
            self.answer(200, b'{"active": true, "username": "invented"}')
        elif self.server.status != 200:
            self.answer(self.server.status, b"{}")
        elif self.path.endswith("/DownloadDataFiles"):
            self.answer(302, b"", Location=f"/{asked['competitionName']}.zip?signature=1")

    def do_GET(self):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name in download.EMI_TABLES:
                archive.writestr(name, "x")
        self.answer(200 if self.path.startswith("/MusicHackathon.zip") else 404, content.getvalue())

    def answer(self, status, content, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), Kaggle) as running:
        running.status = 200
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


@pytest.fixture
def fetch(client, tmp_path):
    def call(port, credentials):
        client(LAUNCHER.format(port=port, environment=credentials | {"HOME": str(tmp_path)}))
        return download.emi(tmp_path / "data")

    return call


@pytest.mark.parametrize("credentials", [KEY, TOKEN])
def test_the_archive_is_fetched(fetch, server, credentials):
    archive = fetch(server.server_port, credentials)
    assert set(zipfile.ZipFile(archive).namelist()) == download.EMI_TABLES


@pytest.mark.parametrize(
    ("credentials", "status", "advice"),
    [
        ({}, 200, "not logged in"),
        (KEY, 401, "not logged in"),
        (TOKEN, 403, "Accept the competition's rules"),
        (KEY, 404, "did not download MusicHackathon: 404 Client Error"),
        (TOKEN, 503, "did not download MusicHackathon: .*503 Server Error"),
    ],
)
def test_a_refusal_is_explained(fetch, server, credentials, status, advice):
    server.status = status
    with pytest.raises(UserError, match=advice):
        fetch(server.server_port, credentials)


@pytest.mark.parametrize("credentials", [KEY, TOKEN])
def test_a_network_failure_is_called_one(fetch, credentials):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="could not be reached"):
            fetch(deaf.getsockname()[1], credentials)

import bz2
import gzip
import io
import subprocess
import sys
import tarfile
import zipfile

import pytest

from ratecraft.pipeline.datasets.loading import load
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading import limits

TRAIN = b"user,item,rating\n1,10,4\n1,20,2\n2,10,5\n"
TEST = b"user,item\n2,20\n"


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def tarred(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "pack"), [("a.zip", zipped), ("a.tar.gz", tarred), ("a.tgz", tarred)]
)
def test_nested_archives(tmp_path, name, pack):
    members = {
        "x/train.csv.zip": zipped({"train.csv": TRAIN}),
        "x/test.csv.gz": gzip.compress(TEST),
        "x/users.csv.bz2": bz2.compress(b"user,age\n1,30\n"),
        "__MACOSX/x/._train.csv": b"\0\5",
    }
    (tmp_path / name).write_bytes(pack(members))
    data = load(tmp_path / name).data
    assert (len(data.train), len(data.test), data.sides[0].name) == (3, 1, "users")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_archive_beside_its_unpacked_copy(only):
    members = {"train.csv": TRAIN, "test.csv": TEST}
    competition = only(members | {"data.zip": zipped(members)})
    assert [path.name for path in competition.files] == ["test.csv", "train.csv"]


def test_outputs_and_hidden_files_are_not_looked_at(folder):
    junk = (
        "build/train.csv",
        "submissions/submission.csv",
        "reports/a.csv",
        ".git/test.csv",
        "a.log",
    )
    source = folder(dict.fromkeys(junk, "x\n"))
    assert load(source).files == [source / "test.csv", source / "train.csv"]


def test_a_description_may_name_files_outside_its_folder(folder):
    source = folder({"own/c.toml": 'train = "../train.csv"'})
    competition = load(source / "own/c.toml")
    assert competition.files == [source / "own/../train.csv"]
    assert competition.description_file == source / "own/c.toml"
    assert competition.description_text == 'train = "../train.csv"'
    assert competition.schema.train.file == "train.csv"


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("path", ["../train.csv", "/train.csv", "a\\..\\..\\train.csv"])
def test_paths_cannot_leave_the_archive(refusal, pack, path):
    name = "a.zip" if pack is zipped else "a.tar.gz"
    assert "points outside the archive" in refusal({name: pack({path: TRAIN})})


@pytest.mark.parametrize("name", ["a.zip", "a.csv.gz", "a.tar", "a.csv.xz"])
def test_damaged_archives(refusal, name):
    assert f"{name} cannot be read" in refusal({name: zipped({"a.csv": TRAIN})[:40]})


def test_limits_on_nesting_and_files(refusal):
    content = zipped({"train.csv": TRAIN})
    for _ in range(limits.NESTING):
        content = zipped({"a.zip": content})
    assert "nested more than 4 deep" in refusal({"a.zip": content})
    many = zipped({f"{number}.csv": b"" for number in range(limits.FILES + 1)})
    assert "more than 2,000 tables" in refusal({"a.zip": many})


def test_a_missing_source(tmp_path):
    with pytest.raises(UserError, match="no such file or folder"):
        load(tmp_path / "nothing")


CAPPED = """
import resource, sys
from pathlib import Path
from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.reading.sources import files_in
resource.setrlimit(resource.RLIMIT_AS, (120 * 2**20,) * 2)
try:
    [file.read() for file in files_in(Path(sys.argv[1]))]
except UserError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
@pytest.mark.parametrize("name", ["train.csv.gz", "data.zip"])
def test_a_bomb_is_refused_under_a_memory_cap(tmp_path, name):
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(bytes(2**24)) * 64)
    else:
        inner = zipped({"train.csv": bytes(2**24)})
        (tmp_path / name).write_bytes(zipped({f"{number}.zip": inner for number in range(64)}))
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path / name], capture_output=True, text=True
    )
    assert f"{name} expands to more than 128 MB" in done.stdout


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_description_in_any_encoding(folder, encoding):
    source = folder({"competition.toml": 'name = "Café"\n'.encode(encoding)})
    assert load(source).name == "Café"


@pytest.mark.parametrize(
    ("kind", "target"), [(tarfile.LNKTYPE, "x/.kept"), (tarfile.SYMTYPE, ".kept")]
)
def test_links_in_a_tar_are_files(tmp_path, kind, target):
    (tmp_path / "a.tar").write_bytes(gzip.decompress(tarred({"x/.kept": TEST, "x/r.csv": TRAIN})))
    with tarfile.open(tmp_path / "a.tar", "a") as archive:
        link = tarfile.TarInfo("x/test.csv")
        link.type, link.linkname = kind, target
        archive.addfile(link)
    assert len(load(tmp_path / "a.tar").data.test) == 1


def test_deflate64_comes_with_advice_that_works(only):
    content = bytearray(zipped({"train.csv": TRAIN}))
    content[8] = content[content.index(b"PK\1\2") + 10] = 9
    with pytest.raises(UserError, match=r"Deflate64\. Unpack the archive"):
        only({"a.zip": bytes(content)})
    assert len(only({"a.zip": bytes(content), "train.csv": TRAIN}).data.train) == 3


def test_the_limit_on_a_line(refusal, monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 2**20)
    assert "over 1 MB" in refusal({"train.csv": TRAIN + b"3,%s,4\n" % (b"x" * 2**20)})

"""Bytes to text."""

import codecs
import re

import chardet

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.settings.description import OpenChoice, file_setting

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
CODE_PAGES = ("cp1252", *(f"cp125{digit}" for digit in "013456"), "gb18030", "cp932", "cp949")
PLAIN_WORDS = re.compile(rb"(?<![^\t-@])[\t-~]*[\t-@]")  # they would drown the few that tell


def to_utf8(
    name: str, content: bytes, stated: str | None, code_pages: tuple[str, ...]
) -> tuple[bytes, str | None]:
    """The text as UTF-8 with plain line ends, and which of ``code_pages`` it was taken for."""
    content = content.removesuffix(b"\x1a")
    encoding = stated or chardet.detect(
        PLAIN_WORDS.sub(b" ", content[:4096] if content.isascii() else content),
        max_bytes=len(content) + 1,  # by default only the start is checked
        include_encodings=(*UNICODE, *code_pages),
        no_match_encoding=code_pages[0],
        compat_names=False,
    ).get("encoding")
    if encoding is None:
        raise UserError(f"{name} is not a text table. Save it as CSV, in UTF-8.")
    if not stated and encoding in code_pages:
        _check_stray_bytes(name, content)
    if stated or encoding not in ("ascii", "utf-8"):
        content = content.decode(encoding, "backslashreplace").encode()  # keeps odd ids apart
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\0", b"")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content, None if stated or encoding in UNICODE else encoding


def _check_stray_bytes(name: str, content: bytes) -> None:
    """Refuse UTF-8 with a few bad bytes: read in a code page, its every accent would change."""
    text = content.decode(errors="replace")
    stray = text.count("\ufffd")
    if 0 < 2 * stray <= len(text) - len(text.encode("ascii", "ignore")):
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise OpenChoice(
            f"{name}, line {line}: a byte is not UTF-8, unlike the rest of the file. Mend it, or "
            "have such bytes kept as codes.",
            file_setting(name, "encoding", "utf-8"),
        )

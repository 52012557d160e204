"""Bytes to text. chardet finds the encoding of whatever is not UTF-8."""

import codecs
import re
from contextlib import suppress

from ratecraft.pipeline.errors import UserError

UNICODE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
WESTERN = "cp1252"
CODE_PAGES = [*(f"cp{number}" for number in range(1250, 1257)), "gb18030", "cp932", "cp949"]
SAMPLE_BYTES = 2**16


def to_utf8(
    name: str, content: bytes, stated: str | None = None, usual: str | None = None
) -> tuple[bytes, str | None]:
    """The text as UTF-8 with plain line ends, and the code page that it was in, if any.

    ``usual`` is the code page of the files that came with this one, whose ids it must match.
    """
    encoding = stated or _find_encoding(name, content, usual)
    if encoding:
        content = content.decode(encoding, "backslashreplace").encode()  # keeps odd ids apart
    content = content.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a").replace(b"\0", b"")
    code_page = None if not encoding or encoding.startswith("utf") else encoding
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), code_page


def _find_encoding(name: str, content: bytes, usual: str | None) -> str | None:
    wide = b"\0" in content[:4] or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not wide:
        with suppress(UnicodeDecodeError):
            if content.isascii() or content.decode():
                return None
        with suppress(UnicodeDecodeError):
            if usual and content.decode(usual):
                return usual
    import chardet

    sample = content[:SAMPLE_BYTES] if wide else _telling_words(content)
    guesses = {
        codecs.lookup(guess["encoding"]).name: guess["confidence"]
        for guess in chardet.detect_all(
            sample, ignore_threshold=True, include_encodings=UNICODE if wide else CODE_PAGES
        )
        if guess["encoding"]
    }
    if not guesses:
        raise UserError(f"{name} is not a text table. Save it as CSV, in UTF-8.")
    if not wide:  # a few accents fit several code pages, and are most often Western
        guesses[WESTERN] = 2 * guesses.get(WESTERN, 0) + 0.01
    return max(guesses, key=guesses.__getitem__)


def _telling_words(content: bytes) -> bytes:
    """The first words that are not ASCII, each once: digits and repeats would drown them."""
    first = re.search(rb"[\x80-\xff]", content)
    start = content.rfind(b"\n", 0, first.start()) + 1 if first else 0
    words = dict.fromkeys(re.split(rb'[\s,;"]+', content[start : start + 16 * SAMPLE_BYTES])[:-1])
    return b" ".join(word for word in words if not word.isascii())[:SAMPLE_BYTES] or content

"""The text decoder that every reader uses."""

import io
from contextlib import suppress

lazy import chardet

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.content import FilePath, read_bytes

MAX_LINES = 1_000_000
# Other single-byte encodings cannot be distinguished from Windows-1252 in a short file.
_DETECTED_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
)
_TEXT_BYTES = b"\t\n\r" + bytes(range(32, 256))


def decode_text(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """Return the text without a byte-order mark, and the name of its encoding.

    `encoding` is the value of --encoding; None detects UTF-8, UTF-16, UTF-32 or Windows-1252.
    """
    name = encoding or _detect_encoding(content)
    try:
        return content.decode(name or "").removeprefix("\ufeff"), name or ""
    except (LookupError, ValueError) as error:
        if encoding:
            raise InputError(
                f"--encoding: cannot decode the file as {quote_text(encoding)} ({error}). "
                "Name another encoding, such as utf-8 or cp1252."
            ) from None
        raise InputError(
            "this is not UTF-8, UTF-16 or Windows-1252 text. Name its encoding, as in --encoding "
            "cp1251, or, if it is a workbook, end its name with .xlsx."
        ) from None


def _detect_encoding(content: bytes) -> str | None:
    # Without control characters the bytes are neither UTF-16 nor binary. chardet is much slower.
    if content and not content.translate(None, _TEXT_BYTES):
        if content.isascii():
            return "ascii"
        with suppress(UnicodeDecodeError):
            return "utf-8-sig" if content.decode().startswith("\ufeff") else "utf-8"
    result = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_DETECTED_ENCODINGS
    )
    return result["encoding"]


def validate_line_count(text: str) -> None:
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(
            f"the file has more than {MAX_LINES:,} lines. Check that this is the right file."
        )


def read_lines(path: FilePath, encoding: str | None = None) -> io.StringIO:
    """Return an iterator over the lines of a text file, with any line terminator."""
    text, _ = decode_text(read_bytes(path), encoding)
    validate_line_count(text)
    return io.StringIO(text, newline=None)

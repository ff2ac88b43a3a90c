"""Bytes to text, by Python's rules for source files."""

import codecs
import re

from shapelsp.syntax.errors import SourceError, position

# PEP 263. `tokenize.detect_encoding` knows no CR line ends, and says nothing of where a bad byte is.
_CODING_LINE = re.compile(rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
_EDITOR_SUFFIX = re.compile(r"-(?:unix|dos|mac|sig)$", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")
_ASCII_SAMPLE = b"# coding: a-Z_9 +~{\\u0041\\n\r\n"


def decode_source(data: bytes) -> str:
    """The text of a Python file, normalised. Raises `SourceError`."""
    return normalise(decode(data, source_encoding(data)))


def decode_utf8(data: bytes) -> str:
    """The text of a JSON or TOML file, normalised. Raises `SourceError`."""
    return normalise(decode(data, "utf-8"))


def source_encoding(data: bytes) -> str:
    """The encoding that a Python file declares, or UTF-8."""
    match = _CODING_LINE.match(data.removeprefix(codecs.BOM_UTF8))
    if match is None:
        return "utf-8"
    declared = match[1].decode()
    line = len(match[0].splitlines())
    try:
        encoding = codecs.lookup(_EDITOR_SUFFIX.sub("", declared)).name
    except LookupError:
        raise SourceError(f"the coding line names an unknown encoding, `{declared}`", line) from None
    if not _extends_ascii(encoding):
        raise SourceError(f"the coding line names `{declared}`, which is not an encoding for source code", line)
    if data.startswith(codecs.BOM_UTF8) and encoding != "utf-8":
        raise SourceError(f"the file starts with a UTF-8 byte order mark, but its coding line says `{declared}`", line)
    return encoding


def decode(data: bytes, encoding: str) -> str:
    """Drops a byte order mark, and keeps line ends as they are."""
    if wide := _wide_encoding(data):
        raise SourceError(f"the file is encoded as {wide}; save it as UTF-8")
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = normalise(data[: error.start].decode(encoding, "replace"))
        message = f"byte 0x{data[error.start]:02x} is not valid {encoding.upper()}; save the file as UTF-8"
        raise SourceError(message, *position(before, len(before))) from None


def normalise(text: str) -> str:
    """With `\\n` line ends, no byte order mark, and no half of a surrogate pair, which JSON can carry."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        text.encode()  # far quicker than a search
    except UnicodeEncodeError:
        text = _SURROGATE.sub("\ufffd", text)
    return text.removeprefix("\ufeff")


def _extends_ascii(encoding: str) -> bool:
    try:
        return _ASCII_SAMPLE.decode(encoding) == _ASCII_SAMPLE.decode()
    except (LookupError, UnicodeError):
        return False


def _wide_encoding(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "UTF-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "UTF-16"
    # Without a mark, ASCII characters give the encoding away by their zero bytes.
    match [byte == 0 for byte in data[:4]]:
        case [False, True, False, True] | [True, False, True, False]:
            return "UTF-16"
        case [False, True, True, True] | [True, True, True, False]:
            return "UTF-32"
    return None

"""Fixed files, to disk or as a diff."""

import difflib
import io
import os
import sys
from collections.abc import Iterator

from shapelsp.analysis.fixing import FixedFile
from shapelsp.cli.places import shown_path
from shapelsp.cli.terminal import complain, displayed, palette
from shapelsp.project.writing import write_atomically


def write_fixed(path: str, file: FixedFile) -> bool:
    """Says why not, if it could not."""
    try:
        with open(path, "rb") as stream:
            if stream.read() != file.original:
                complain(f"{shown_path(path)}: not fixed, because it changed during the run")
                return False
        write_atomically(path, file.fixed)
    except OSError as error:
        complain(f"{shown_path(path)}: not fixed: {error.strerror}")
        return False
    return True


def print_diff(path: str, file: FixedFile) -> None:
    """Byte for byte into a pipe or a file, so that `git apply` and `patch -p1` take it."""
    if not sys.stdout.isatty():
        sys.stdout.buffer.writelines(_diff(path, file))
        return
    paint = palette(sys.stdout)
    for line in _diff(path, file):
        text = displayed(line.decode(errors="replace").rstrip("\r\n"))
        style = {"+": "good", "-": "bad", "@": "frame"}.get(text[:1])
        print(paint(style, text) if style else text)


def _diff(path: str, file: FixedFile) -> Iterator[bytes]:
    name = os.fsencode(shown_path(path).replace(os.sep, "/"))
    name += b"\t" * (b" " in name)  # which tells `patch` where the name ends
    old, new = io.BytesIO(file.original).readlines(), io.BytesIO(file.fixed).readlines()
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"

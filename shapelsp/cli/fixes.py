"""Fixed files, to disk or as a diff."""

import difflib
import io
import os
import re
import sys
from collections.abc import Iterator

from shapelsp.analysis.fixing import FixedFile
from shapelsp.cli.places import is_below_current_folder, shown_path, without_links
from shapelsp.cli.terminal import complain, displayed, palette
from shapelsp.project.writing import write_atomically


def write_fixed(path: str, file: FixedFile, done: str = "fixed") -> bool:
    """Whether it wrote the file. Says why not, if it could not."""
    try:
        with open(path, "rb") as stream:
            present = stream.read()
        if present == file.fixed:  # it was fixed under another name, and counted there
            return False
        if present != file.original:
            complain(f"{shown_path(path)}: not {done}, because it changed during the run")
            return False
        write_atomically(path, file.fixed)
    except OSError as error:
        complain(f"{shown_path(path)}: not {done}: {error.strerror}")
        return False
    return True


def print_diff(path: str, file: FixedFile) -> None:
    """Byte for byte into a pipe or a file, so that `git apply` and `patch -p1` take it."""
    # Neither follows a link, and one path that they refuse makes them refuse the whole diff.
    if is_below_current_folder(path) and not is_below_current_folder(target := os.path.realpath(path)):
        complain(f"{shown_path(path)}: left out of the diff, because it links to {target}, outside the current folder")
        return
    path = without_links(path)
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
    old, new = io.BytesIO(file.original).readlines(), io.BytesIO(file.fixed).readlines()
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, _header(b"a/" + name), _header(b"b/" + name)):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _header(name: bytes) -> bytes:
    escaped = re.sub(rb'[\x00-\x1f"\\]', lambda match: b"\\%03o" % match[0][0], name)
    if escaped != name:
        return b'"%s"' % escaped
    return name + b"\t" * (b" " in name)  # which tells `patch` where the name ends

"""Replays typing in a large real file against `shapelsp server`, beside `pyrefly check` on the same file.

    python benchmarks/typing_latency.py [--edits 1000]

The time of a keystroke runs from sending it to the first diagnostics of that version, for which the edited method has
been checked again; it includes the debounce. Its callers follow after a pause, which is timed once for each line.
Statements of the file's methods are typed again, key by key, so most versions have a syntax error or an unknown name.
A key waits for the diagnostics of the one before. Needs Linux, for the memory, and Pyrefly. Exits with 1 if the 95th
percentile is over 0.4 of Pyrefly's time.
"""

import argparse
import ast
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

from corpus import fetch_wheel
from measuring import find_pyrefly

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from support.editor import CAPABILITIES, Editor

FILE = "transformer_lens/ActivationCache.py"
KEY_SECONDS = 0.1  # 120 words a minute
PAUSE_SECONDS = 1.0  # before each line: long enough for the server to turn to the rest of the project
TARGET = 0.4


def keystrokes(text: str) -> Iterator[tuple[str, int, int, int, str]]:
    """The method, line, columns and new text of each edit: a statement is deleted, and then typed again."""
    chance = random.Random(0)
    methods = [node for top in ast.parse(text).body if isinstance(top, ast.ClassDef) for node in top.body]
    lines = text.split("\n")
    statements = [
        (method.name, node)
        for method in methods
        if isinstance(method, ast.FunctionDef)
        for node in ast.walk(method)
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Return) and node.lineno == node.end_lineno
    ]
    chance.shuffle(statements)
    for name, node in cycle(statements):
        line, start, end = node.lineno - 1, node.col_offset, node.end_col_offset or 0
        if lines[line].isascii():
            yield name, line, start, end, ""
            for column in range(start, end):
                yield name, line, column, column, lines[line][column]


def pyrefly_seconds(root: Path) -> float:
    program = find_pyrefly()
    times = []
    for _ in range(6):
        started = time.perf_counter()
        command = [program, "check", "--python-interpreter-path", sys.executable, FILE]
        if (run := subprocess.run(command, cwd=root, capture_output=True, text=True)).returncode not in (0, 1):
            raise SystemExit(f"Pyrefly failed: {run.stderr}")
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def resident_mebibytes(editor: Editor) -> float:
    pages = int(Path(f"/proc/{editor.process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def percentile(times: list[float], rank: int) -> float:
    return statistics.quantiles(times, n=100, method="inclusive")[rank - 1]


def summary(times: list[float]) -> str:
    median, high, most = (1000 * value for value in (percentile(times, 50), percentile(times, 95), max(times)))
    return f"median {median:.0f} ms, 95th percentile {high:.0f} ms, most {most:.0f} ms ({len(times)} times)"


def replay(editor: Editor, root: Path, edits: int) -> float:
    """Prints what it measures, and returns the 95th percentile of the keystrokes."""
    text = (root / FILE).read_text(encoding="utf-8")
    editor.start(root, capabilities={**CAPABILITIES, "window": {"workDoneProgress": True}})
    started = time.perf_counter()
    uri = editor.open(root / FILE, text)
    editor.wait(lambda: uri in editor.published)
    print(f"first diagnostics, with an empty cache: {time.perf_counter() - started:.1f} s")
    editor.wait(lambda: any(told["value"]["kind"] == "end" for told in editor.told("$/progress")), seconds=1800)
    print(f"the whole project's compiled regions:   {time.perf_counter() - started:.1f} s")
    typing, callers, hovers, memory, methods = [], [], [], [], set()
    for version, (method, line, start, end, key) in enumerate(islice(keystrokes(text), edits), 2):
        if not key and typing:  # hints wait for the whole file
            editor.raw_hints(uri, "import")
            callers.append(time.perf_counter() - started)
        time.sleep(max(started + (KEY_SECONDS if key else PAUSE_SECONDS) - time.perf_counter(), 0))
        methods.add(method)
        place = {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}
        change = {"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"range": place, "text": key}]}
        started = time.perf_counter()
        editor.notify("textDocument/didChange", change)
        editor.wait(lambda version=version: editor.published[uri]["version"] == version)
        typing.append(time.perf_counter() - started)
        if any(item["code"] == "internal-error" for item in editor.published[uri]["diagnostics"]):
            raise SystemExit(f"the analysis failed: {editor.published[uri]['diagnostics']}")
        if version % 10 == 0:
            asked = time.perf_counter()
            editor.request("textDocument/hover", {"textDocument": {"uri": uri}, "position": place["start"]})
            hovers.append(time.perf_counter() - asked)
        memory.append(resident_mebibytes(editor))
        editor.received.clear()
    print(f"keystroke to diagnostics, in {len(methods)} methods: {summary(typing)}")
    print(f"last key of a line to the whole file, callers included: {summary(callers)}")
    print(f"hover, just after a keystroke: {summary(hovers)}")
    fifths = [max(memory[edits * part // 5 : edits * (part + 1) // 5]) for part in range(5)]
    print(f"most resident memory in each fifth of the edits: {', '.join(f'{size:.0f}' for size in fifths)} MiB")
    return percentile(typing, 95)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--edits", type=int, default=1000, help="keystrokes to replay (default: 1000; at least 200)")
    edits = max(parser.parse_args().edits, 200)
    root = fetch_wheel("transformer-lens", "4.3.0")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    reference = pyrefly_seconds(root)
    print(f"pyrefly check {FILE}: median {1000 * reference:.0f} ms")
    with tempfile.TemporaryDirectory() as cache:
        editor = Editor(cache)
        try:
            ratio = replay(editor, root, edits) / reference
        finally:
            editor.kill()
    print(f"95th percentile / Pyrefly: {ratio:.2f} (target: at most {TARGET})")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())

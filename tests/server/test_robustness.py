"""Bad messages, crashes, cancellation and the end."""

import random
import sys

import pytest
from support.checking import BAD_AXIS, GOOD
from support.editor import Refused

# The real server, with an analysis that crashes on one word, and on another runs until it is cancelled.
FAULTY = """
import sys, time
from shapelsp.analysis import Analysis, Cancelled
from shapelsp.server.main import serve

check = Analysis.check

def faulty(self, paths, **options):
    print("a stray print")
    text = self.workspace.text(paths[0])
    if "CRASH" in text:
        raise ValueError("the test's crash")
    while "ENDLESS" in text:
        time.sleep(0.01)
        if options["cancelled"]():
            raise Cancelled
    return check(self, paths, **options)

Analysis.check = faulty
sys.exit(serve("0"))
"""


def refusal(call, *arguments):
    with pytest.raises(Refused) as caught:
        call(*arguments)
    return caught.value.code


def test_bad_messages_are_answered_or_logged_and_the_server_lives(launch, root):
    editor = launch()
    assert refusal(editor.request, "textDocument/hover", {}) == -32002
    editor.start(root)
    uri = editor.open(root / "model.py", BAD_AXIS)
    editor.write(b"{not json", b"[1, 2]", b'{"jsonrpc": "2.0"}', b"\xff\xfe\xfa")
    editor.notify("textDocument/didChange", {"textDocument": 7})
    editor.notify("textDocument/didChange", {"textDocument": {"uri": "file:///x", "version": 2}, "contentChanges": []})
    editor.notify("workspace/didChangeConfiguration", {"settings": {"shapelsp": {"inlayHints": "yes"}}})
    assert refusal(editor.request, "textDocument/hover", {"position": "here"}) == -32602
    assert refusal(editor.request, "no/such/method", {}) == -32601
    far = {"line": 10**6, "character": 10**6}
    assert editor.request("textDocument/hover", {"textDocument": {"uri": uri}, "position": far}) is None
    assert editor.request("textDocument/hover", {"textDocument": {"uri": "file:///closed"}, "position": far}) is None
    editor.diagnostics(uri, "invalid-axis")
    assert any("`inlayHints` must be a boolean" in told["message"] for told in editor.told("window/logMessage"))
    assert "Unable to handle message" in editor.log()
    assert not editor.told("window/showMessage")
    assert editor.request("shutdown") is None
    assert refusal(editor.hover, uri, "|x.sum") == -32600
    editor.notify("exit")
    assert editor.process.wait(60) == 0


def test_a_crash_in_the_analysis_is_logged_and_spares_the_other_files(launch, root):
    editor = launch([sys.executable, "-c", FAULTY]).start(root)
    other, uri = editor.open(root / "other.py", BAD_AXIS), editor.open(root / "model.py", GOOD + "# CRASH\n")
    assert "the test's crash" in editor.diagnostics(uri, "internal-error")[0]["message"]
    assert "ValueError: the test's crash" in editor.log()
    assert editor.hover(uri, "|x.sum") is None
    editor.diagnostics(other, "invalid-axis")
    editor.type(uri, "CRASH", "")
    editor.diagnostics(uri)


def test_requests_can_be_cancelled_and_stale_work_is_dropped(launch, root):
    editor = launch([sys.executable, "-c", FAULTY]).start(root)
    uri = editor.open(root / "model.py", BAD_AXIS + "# ENDLESS\n")
    cancelled, overtaken = (editor.send("textDocument/hover", editor.at(uri, "|x.sum")) for _ in range(2))
    editor.notify("$/cancelRequest", {"id": cancelled})
    assert refusal(editor.response, cancelled) == -32800
    assert editor.ask("completion", uri, '"n |d"')["items"]  # which needs no analysis
    editor.type(uri, "ENDLESS", "")
    assert refusal(editor.response, overtaken) == -32801
    editor.diagnostics(uri, "invalid-axis")
    assert {told["version"] for told in editor.told("textDocument/publishDiagnostics")} == {2}
    assert "Traceback" not in editor.log()
    editor.type(uri, "# ", "# ENDLESS")
    editor.process.stdin.close()  # as when the editor is killed
    assert editor.process.wait(60) == 1


def test_every_request_is_answered_while_a_file_is_mangled(editor, root):
    chance = random.Random(0)
    uri = editor.open(root / "model.py", GOOD + 'class C:\n    w: Float[Tensor, "*a b+1"]\n    y = total(w)\n')
    for _ in range(60):
        text = editor.texts[uri]
        at = chance.randrange(len(text))
        inserted = chance.choice([*"\"'([])\n\r\f\\#*{ 🙂", "def ", '"""', "y = x\n"])
        editor.type(uri, text, text[:at] + inserted + text[at + chance.randrange(3) :])
        marked = editor.texts[uri][: at + 1] + "|"
        for method in ("hover", "completion", "definition", "documentHighlight"):
            editor.ask(method, uri, marked)
        assert editor.request("textDocument/semanticTokens/full", {"textDocument": {"uri": uri}}) is not None
        assert editor.raw_hints(uri) is not None
        editor.actions(uri, editor.texts[uri])
        if chance.random() < 0.7:
            editor.type(uri, editor.texts[uri], text)


def test_values_from_a_later_protocol_are_ignored(launch, root):
    kinds = {"completion": {"completionItemKind": {"valueSet": [1, 99]}}, "hover": {"contentFormat": ["html"]}}
    editor = launch().start(root, capabilities={"textDocument": kinds})
    uri = editor.open(root / "model.py", BAD_AXIS)
    (found,) = editor.diagnostics(uri, "invalid-axis")
    context = {"diagnostics": [{**found, "tags": [9], "severity": 9}], "triggerKind": 9}
    assert editor.request(
        "textDocument/codeAction", {"textDocument": {"uri": uri}, "range": found["range"], "context": context}
    )

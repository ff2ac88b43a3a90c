"""An editor, as far as the server can tell. It writes the JSON itself, so that it can also write it wrongly."""

import json
import os
import queue
import re
import subprocess
import sys
import tempfile
import threading
import time
from itertools import count
from pathlib import Path

SERVER = [sys.executable, "-m", "shapelsp", "server", "--stdio"]
CAPABILITIES = {
    "workspace": {"workspaceEdit": {"documentChanges": True}, "inlayHint": {"refreshSupport": True}},
    "textDocument": {"rename": {"prepareSupport": True}},
    "notebookDocument": {"synchronization": {}},
}
_PATIENCE_SECONDS = 120
_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


class Editor:
    def __init__(self, cache, command=SERVER):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        environment = {**os.environ, "XDG_CACHE_HOME": str(cache)}
        pipe = subprocess.PIPE
        os.makedirs(cache, exist_ok=True)
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log, env=environment, cwd=cache)
        self.texts, self.versions = {}, {}
        self.published = {}  # the last diagnostics of each URI
        self.received = []  # every notification and request of the server
        self.settings = {}  # by the URI of a folder
        self._responses, self._ids, self._inbox = {}, count(1), queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def start(self, *folders, capabilities=CAPABILITIES, options=None):
        listed = [{"uri": folder.as_uri(), "name": folder.name} for folder in folders]
        given = {"capabilities": capabilities, "workspaceFolders": listed or None, "initializationOptions": options}
        self.capabilities = self.request("initialize", {"processId": None, "rootUri": None, **given})["capabilities"]
        self._codec, self._unit = _CODECS[self.capabilities["positionEncoding"]]
        self.notify("initialized", {})
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        for stream in (self.process.stdin, self.process.stdout, self._log):
            stream.close()

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def write(self, *bodies):
        self.process.stdin.write(b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies))
        self.process.stdin.flush()

    def notify(self, method, params=None):
        self._send({"method": method, "params": params})

    def send(self, method, params=None):
        """Returns the id to give to `response`."""
        self._send({"id": (number := next(self._ids)), "method": method, "params": params})
        return number

    def response(self, number):
        self.wait(lambda: number in self._responses)
        message = self._responses.pop(number)
        if "error" in message:
            raise Refused(message["error"])
        return message["result"]

    def request(self, method, params=None):
        return self.response(self.send(method, params))

    def wait(self, condition, seconds=_PATIENCE_SECONDS):
        """Takes in messages until the condition holds, and returns its value."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            try:
                message = self._inbox.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                message = None
            assert message, f"gave up waiting.\nLast received: {self.received[-3:]}\nLog: {self.log()[-2000:]}"
            self._take(message)
        return value

    def told(self, method):
        return [message.get("params") for message in self.received if message["method"] == method]

    def open(self, place, text):
        uri = place.as_uri() if isinstance(place, Path) else place
        self.notify("textDocument/didOpen", {"textDocument": self.item(uri, text)})
        return uri

    def item(self, uri, text, language="python"):
        self.texts[uri], self.versions[uri] = text, 1
        self.published.pop(uri, None)
        return {"uri": uri, "languageId": language, "version": 1, "text": text}

    def close(self, uri):
        del self.texts[uri]
        self.notify("textDocument/didClose", {"textDocument": {"uri": uri}})

    def edit(self, uri, old, new):
        """Replaces the first occurrence, and returns the document's identifier and the change."""
        change = {"range": self.range(uri, old), "text": new}
        self.texts[uri] = self.texts[uri].replace(old, new, 1)
        self.versions[uri] += 1
        return {"uri": uri, "version": self.versions[uri]}, [change]

    def type(self, uri, old, new):
        document, changes = self.edit(uri, old, new)
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    def diagnostics(self, uri, *codes):
        """Waits until the document's present version has diagnostics with these codes."""

        def arrived():
            last = self.published.get(uri)
            current = last and last.get("version") == self.versions[uri]
            return current and sorted(item["code"] for item in last["diagnostics"]) == sorted(codes)

        self.wait(arrived)
        return self.published[uri]["diagnostics"]

    def at(self, uri, marked):
        """The parameters of a request at the `|` in this piece of the text."""
        offset = self.texts[uri].index(marked.replace("|", "", 1)) + marked.index("|")
        return {"textDocument": {"uri": uri}, "position": self._position(uri, offset)}

    def ask(self, method, uri, marked, **more):
        return self.request(f"textDocument/{method}", {**self.at(uri, marked), **more})

    def hover(self, uri, marked):
        found = self.ask("hover", uri, marked)
        return found and found["contents"]["value"]

    def raw_hints(self, uri, piece=None):
        visible = self.range(uri, piece or self.texts[uri])
        return self.request("textDocument/inlayHint", {"textDocument": {"uri": uri}, "range": visible})

    def hinted(self, uri, piece=None):
        """The lines that have hints, as the user sees them."""
        edits = [
            {"range": dict.fromkeys(("start", "end"), hint["position"]), "newText": f"<<{hint['label']}>>"}
            for hint in self.raw_hints(uri, piece)
        ]
        return [line.strip() for line in self.edited(uri, edits).split("\n") if "<<" in line]

    def actions(self, uri, piece, only=None):
        context = {"diagnostics": [], "only": only}
        params = {"textDocument": {"uri": uri}, "range": self.range(uri, piece), "context": context}
        return {action["title"]: action for action in self.request("textDocument/codeAction", params)}

    def after(self, edit):
        """The text of each document that a workspace edit changes."""
        changes = dict(edit.get("changes", {}))
        for change in edit.get("documentChanges", ()):
            assert change["textDocument"]["version"] == self.versions[change["textDocument"]["uri"]]
            changes[change["textDocument"]["uri"]] = change["edits"]
        return {uri: self.edited(uri, edits) for uri, edits in changes.items()}

    def apply(self, edit):
        for uri, text in self.after(edit).items():
            self.type(uri, self.texts[uri], text)

    def edited(self, uri, edits):
        text = self.texts[uri]
        spliced = sorted((self._offsets(uri, edit["range"]), order) for order, edit in enumerate(edits))
        for (start, end), order in reversed(spliced):
            text = text[:start] + edits[order]["newText"] + text[end:]
        return text

    def range(self, uri, piece):
        start = self.texts[uri].index(piece)
        return {"start": self._position(uri, start), "end": self._position(uri, start + len(piece))}

    def text_of(self, uri, place):
        return self.texts[uri][slice(*self._offsets(uri, place))]

    def _position(self, uri, offset):
        lines = re.split(r"\r\n?|\n", self.texts[uri][:offset])
        return {"line": len(lines) - 1, "character": len(lines[-1].encode(self._codec)) // self._unit}

    def _offsets(self, uri, place):
        text = self.texts[uri]
        starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]

        def offset(line, character):
            return starts[line] + len(
                text[starts[line] :].encode(self._codec)[: character * self._unit].decode(self._codec)
            )

        return offset(**place["start"]), offset(**place["end"])

    def _send(self, message):
        if message.get("params", ...) is None:
            del message["params"]
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def _take(self, message):
        if "method" not in message:
            self._responses[message["id"]] = message
            return
        self.received.append(message)
        if message["method"] == "textDocument/publishDiagnostics":
            self.published[message["params"]["uri"]] = message["params"]
        elif message["method"] == "workspace/configuration":
            sections = [self.settings.get(item.get("scopeUri")) for item in message["params"]["items"]]
            self._send({"id": message["id"], "result": sections})
        elif "id" in message:
            self._send({"id": message["id"], "result": None})

    def _read(self):
        length = 0
        while header := self.process.stdout.readline():
            if header.startswith(b"Content-Length:"):
                length = int(header.partition(b":")[2])
            elif header == b"\r\n":
                self._inbox.put(json.loads(self.process.stdout.read(length)))
        self._inbox.put(None)

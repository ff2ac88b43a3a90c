"""What the client says it can do."""

from typing import Any

from lsprotocol import types


def capability(capabilities: types.ClientCapabilities, path: str) -> Any:
    value: Any = capabilities
    for name in path.split("."):
        value = getattr(value, name, None)
    return value


def pulls_diagnostics(capabilities: types.ClientCapabilities) -> bool:
    """Only a client that can be told to pull again will learn what an edit did to other files."""
    asks = capability(capabilities, "text_document.diagnostic") is not None
    return asks and bool(capability(capabilities, "workspace.diagnostics.refresh_support"))

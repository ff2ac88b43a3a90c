"""Where pygls's defaults do not suit."""

from collections.abc import Generator
from contextlib import suppress
from enum import Enum
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import LanguageServerProtocol, default_converter, lsp_method

from shapelsp.server.capabilities import pulls_diagnostics


def lenient_converter() -> Any:
    """Passes on a value that an enumeration lacks, as the protocol asks: the client may know a later version of it."""

    def member(value: object, enumeration: type[Enum]) -> object:
        with suppress(ValueError):
            return enumeration(value)
        return value

    converter = default_converter()  # type: ignore[no-untyped-call]
    for kind in vars(types).values():  # one by one, or the hooks of `int` and `str` would come first
        if isinstance(kind, type) and issubclass(kind, Enum):
            converter.register_structure_hook(kind, member)
    return converter


class Protocol(LanguageServerProtocol):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # `Store` keeps the documents: pygls misplaces an edit that follows a form feed.
        for method in list(self.fm.builtin_features):
            if method.startswith(("textDocument/did", "notebookDocument/did")):
                del self.fm.builtin_features[method]

    @property
    def is_shut_down(self) -> bool:
        return self._shutdown

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(self, params: types.InitializeParams) -> Generator[Any, Any, types.InitializeResult]:
        result = yield from super().lsp_initialize(params)
        result.capabilities.execute_command_provider = None
        if not pulls_diagnostics(params.capabilities):  # or it would show each twice
            result.capabilities.diagnostic_provider = None
        return result

    def structure_message(self, data: dict[str, Any]) -> Any:
        """Answers a request that is malformed or out of turn, for which pygls would leave the client waiting."""
        is_request = "jsonrpc" in data and "method" in data and isinstance(data.get("id"), int | str)
        if not is_request:
            return super().structure_message(data)
        method, codes = data["method"], types.ErrorCodes
        if self._shutdown:
            error = JsonRpcException(f"`{method}` came after `shutdown`", codes.InvalidRequest.value)
        elif self._workspace is None and method != types.INITIALIZE:
            error = JsonRpcException(f"`{method}` came before `initialize`", codes.ServerNotInitialized.value)
        else:
            try:
                return super().structure_message(data)
            except JsonRpcException:
                error = JsonRpcException(f"the parameters of `{method}` are malformed", codes.InvalidParams.value)
        self._send_response(data["id"], error=error.to_response_error())
        raise error

"""What changes between releases of the libraries. A version that is not known is taken to be the newest measured."""

from __future__ import annotations

from enum import Enum

from shapelsp.infer.operations.view import View

_NEWEST_MEASURED = {"torch": (2, 13), "jaxtyping": (0, 3), "typeguard": (4, 7)}


class Since(Enum):
    """Each fact with its library and the first release in which it holds."""

    CLASSES_ARE_NOT_COMPARED_WITH_TYPE = ("torch", (2, 1), "a tensor's class is no longer compared with `type`")
    IS_COMPILING_IS_PUBLIC = ("torch", (2, 3), "`torch.compiler.is_compiling` exists")
    PRINTS_CAN_BE_PUT_OFF = ("torch", (2, 3), "`reorderable_logging_functions` exists")
    LOGGERS_CAN_BE_IGNORED = ("torch", (2, 6), "`ignore_logger_methods` exists")
    STANCES_EXIST = ("torch", (2, 6), "`torch.compiler.set_stance` exists")
    SUBCLASSES_ARE_TRACED = ("torch", (2, 8), "a tensor subclass with `__torch_function__` is traced")
    EXPORT_IS_NOT_STRICT = ("torch", (2, 8), "`torch.export.export` defaults to `strict=False`")
    COND_REFUSES_ALIASES = ("torch", (2, 8), "`torch.cond` refuses a branch that returns its input, on every backend")
    FULLGRAPH_CAPTURES_DATA = ("torch", (2, 10), "`fullgraph=True` captures `.item()` and sizes that depend on data")
    LOGGING_FUNCTIONS_CAN_BE_IGNORED = ("torch", (2, 11), "`ignore_logger_methods` is `ignore_logging_functions`")
    INSTANCE_CHECKS_BREAK = ("torch", (2, 14), "`isinstance` against a jaxtyping type breaks the graph")
    DATACLASS_HOOK_IS_GONE = ("jaxtyping", (0, 3), "`_check_dataclass_annotations` is gone")
    TYPEGUARD_REWRITES_SOURCE = ("typeguard", (3,), "`@typechecked` rewrites a function's source")

    def holds(self, view: View) -> bool:
        library, first, _ = self.value
        return (view.version(library) or _NEWEST_MEASURED[library]) >= tuple(first)

"""The hazards that only PyTorch's compilers have."""

from shapelsp.libraries.tracing.events import Hazard


class GraphBreak(Hazard):
    """A call that Dynamo cannot trace."""


class HostileSubclass(Hazard):
    """An instance of a tensor subclass that Dynamo mishandles reaches it."""


class StanceInRegion(Hazard):
    """`set_stance` is reached by tracing."""


class ControlMisuse(Hazard):
    """One of the compiler's controls is used where it fails or does nothing."""

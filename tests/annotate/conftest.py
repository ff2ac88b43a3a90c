from support.checking import project  # noqa: F401

from support.checking import project, runs  # noqa: F401

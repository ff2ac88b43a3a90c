"""libcst's trees as `ast` nodes, for syntax that is newer than the running Python."""

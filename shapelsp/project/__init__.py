"""Files, settings, import resolution and the cache: all the I/O of an analysis."""

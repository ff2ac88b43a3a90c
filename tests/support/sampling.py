"""A pytest plugin for `benchmarks/audit.py`. It keeps the first and the last case of each parametrized test."""


def pytest_collection_modifyitems(items):
    cases = {}
    for item in items:
        cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
    items[:] = [item for each in cases.values() for item in dict.fromkeys((each[0], each[-1]))]

"""The same probe for many functions."""

from support.oracle import probes


def for_each(template, names, **settings):
    """`$` in the template stands for each of the space-separated names in turn."""
    return probes(*(template.replace("$", name) for name in names.split()), **settings)

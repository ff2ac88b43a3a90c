"""What is known of each compile site, from all the runs that saw it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from shapelsp.infer.outcome import Sighting
from shapelsp.syntax.spans import Label, Span

_NOT_RUN = "no path that was followed compiles and calls it"


class Site(NamedTuple):
    span: Span
    compiler: str
    options: tuple[str, ...]  # each as `name=value`
    functions: tuple[Label, ...]  # that tracing enters, by name
    stops: tuple[Label, ...]  # where following stopped, and why

    @property
    def status(self) -> Literal["followed", "partly followed", "not followed"]:
        return "followed" if not self.stops else "partly followed" if self.functions else "not followed"


def sites_in(sightings: Iterable[Sighting]) -> list[Site]:
    """Sorted by place."""
    by_site: defaultdict[Span, defaultdict[str, set[Label]]] = defaultdict(lambda: defaultdict(set))
    for site, kind, span, text in sightings:
        by_site[site.span][kind].add(Label(span, text))
    return [_site(span, by_site[span]) for span in sorted(by_site)]


def _site(span: Span, seen: defaultdict[str, set[Label]]) -> Site:
    stops = seen["stop"] if seen["function"] else seen["stop"] | seen["gap"]
    if not stops and not seen["entered"]:
        stops = {Label(span, _NOT_RUN)}
    names = [label.text for label in seen["entered"] or seen["site"]]
    options = tuple(sorted(label.text for label in seen["option"]))
    return Site(
        span,
        min(names, key=lambda name: (len(name), name), default=""),
        options,
        tuple(sorted(seen["function"])),
        tuple(sorted(stops)),
    )

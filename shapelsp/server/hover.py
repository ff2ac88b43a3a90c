"""The words of a hover, in Markdown."""

import os
import re

from pygls.uris import from_fs_path

from shapelsp.analysis.regions import Site
from shapelsp.ide.axis_names import Mention
from shapelsp.infer.outcome import AxisNote, Proof, ShapeNote
from shapelsp.server.checker import Result
from shapelsp.server.diagnostics import abridged
from shapelsp.syntax.spans import Label, Span

_MAX_REGIONS = 5
_MARKUP = re.compile(r"```python\n|\n```|\[(?P<link>[^\[\]]*)\]\([^()]*#L\d+\)|^\*\*(?P<bold>[\w ]+)\*\*", re.MULTILINE)


def hover(result: Result, line: int, column: int) -> Label | None:
    view = result.view
    if mention := result.buffer.axis_names.at(line, column):
        return Label(mention.span, _axis(result, mention))
    parts = [Label(note.span, _note(result, note)) for note in view.notes_at(line, column)]
    parts += [Label(proof.span, _proof(result, proof)) for proof in view.proofs if proof.span.contains(line, column)]
    regions = [(name, site) for name, site in view.regions if name.contains(line, column)]
    for name, site in regions[:_MAX_REGIONS]:
        parts.append(Label(name, f"Runs in a compiled region: {site.text} ({_link(result, site.span)})."))
    if len(regions) > _MAX_REGIONS:
        parts.append(Label(regions[0][0], f"And in {len(regions) - _MAX_REGIONS} more."))
    starts = [site for site in view.sites if site.span.line == line and site.span.contains(line, column)]
    parts += [Label(site.span, _site(result, site)) for site in starts[-1:]]
    return Label(parts[0].span, "\n\n".join(part.text for part in parts)) if parts else None


def as_plain_text(markdown: str) -> str:
    return _MARKUP.sub(lambda found: found["link"] or found["bold"] or "", markdown)


def _note(result: Result, note: ShapeNote) -> str:
    code = abridged(result.view.source.segment(note.span)) if result.view.source else ""
    heading = f"{code}(…) -> {note.text}" if note.kind == "return" else f"{code}: {note.text}"
    axes = [text for axis in dict.fromkeys(note.axes) if (text := _provenance(result, axis))]
    return "\n".join([f"```python\n{heading}\n```", *(f"- {_prose(each)}" for each in note.traits), *axes])


def _provenance(result: Result, axis: AxisNote) -> str:
    facts = []
    if origin := axis.origin:
        owner = result.buffer.axis_names.owner(origin) if origin.path == result.buffer.path else ""
        facts.append(f"from `{owner}`, {_link(result, origin)}" if owner else f"from {_link(result, origin)}")
    if axis.tied_to:
        facts.append(f"tied to {_listed(axis.tied_to)}")
    return f"- `{axis.text}`: {'; '.join(facts)}" if facts else ""


def _axis(result: Result, mention: Mention) -> str:
    names = result.buffer.axis_names
    binding, scope = names.binding(mention), mention.dims.scope
    kind = "an axis" if mention.key == mention.name else "any number of axes"
    lines = [f"`{mention.key}`: {kind}" + (f" in `{scope.name}`" if scope.name else ""), ""]
    lines.append(
        f"- {'bound by' if binding.binds else 'first used by'} {_owner(binding)}, {_link(result, binding.span)}"
    )
    if sharers := [
        owner for owner in dict.fromkeys(map(_owner, names.occurrences(mention))) if owner != _owner(binding)
    ]:
        lines.append(f"- shared with {', '.join(sharers)}")
    if ties := result.view.ties(mention.key, names.extent(scope)):
        lines.append(f"- tied to {_listed(ties)}")
    return "\n".join(lines)


def _owner(mention: Mention) -> str:
    if mention.dims.role == "return":
        return "the return value"
    return f"`{mention.dims.owner}`" if mention.dims.owner else "an annotation"


def _proof(result: Result, proof: Proof) -> str:
    if proof.verdict == "proven":
        return f"**Proven**: no runtime shape check can fail in `{proof.name}`."
    if proof.verdict == "conditional":
        return f"**Conditional**: `{proof.name}` is proven, assuming {'; '.join(map(_sentence, proof.assumptions))}."
    place = f" ({_link(result, proof.lost_at)})" if proof.lost_at else ""
    advice = f" To prove it, {_prose(proof.help)}." if proof.help else ""
    return f"**Not proven**: {_prose(proof.cause or '')}{place}.{advice}"


def _site(result: Result, site: Site) -> str:
    options = f" with {_prose(', '.join(site.options))}" if site.options else ""
    lines = [f"**Compile site**: `{site.compiler}`{options}, {site.status}.", ""]
    for verb, labels, spell in (("reaches", site.functions, "`{}`".format), ("stops:", site.stops, _prose)):
        lines += [f"- {verb} {spell(text)} ({_link(result, span)})" for span, text in labels[:_MAX_REGIONS]]
        if len(labels) > _MAX_REGIONS:
            lines.append(f"- and {len(labels) - _MAX_REGIONS} more, which `shapelsp regions` lists")
    return "\n".join(lines).rstrip()


def _link(result: Result, span: Span) -> str:
    name = os.path.basename(span.path)
    buffer = result.others.get(span.path) or (result.buffer if span.path == result.buffer.path else None)
    if buffer and buffer.is_notebook:
        cell, line = buffer.locate(span.line)
        prefix = "" if span.path == result.buffer.path else f"{name}, "
        return f"{prefix}cell {buffer.documents.index(cell) + 1}, line {line}"
    if name.endswith(".ipynb"):
        return name
    text = f"line {span.line}" if span.path == result.buffer.path else f"{name}:{span.line}"
    uri = (buffer.uri if buffer else from_fs_path(span.path) or "").replace("(", "%28").replace(")", "%29")
    return f"[{text}]({uri}#L{span.line})"


def _listed(names: tuple[str, ...] | list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _sentence(assumption: str) -> str:
    """One that marks no code in itself is all code."""
    return _prose(assumption) if "`" in assumption else f"`{assumption}`"


def _prose(text: str) -> str:
    """Escapes what lies outside its code spans, which may be the user's own text."""
    return re.sub(r"`[^`\n]+`|([\\`*_\[\]<>&])", lambda found: f"\\{found[1]}" if found[1] else found[0], text)

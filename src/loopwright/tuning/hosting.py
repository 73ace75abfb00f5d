"""Outlining the nests of the regions that are tuned, and building the application that calls them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from loopwright.deploy import Edit
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.inplace.host import Guest, Host, build_host
from loopwright.measure.outcome import Failed
from loopwright.measure.program import Program
from loopwright.outline import Function, outline
from loopwright.tuning.site import Site, texts_with
from loopwright.tuning.text import with_edits


def hosted(program: Program, sites: Sequence[Site]) -> tuple[Host | None, list[Site], dict[Site, str]]:
    """Returns the sites that the host has, with their functions, and why each of the others is missing."""
    unfit: dict[Site, str] = {}
    while left := [site for site in sites if site not in unfit]:
        texts, functions, refused = _outlined(program, left)
        if not refused:
            guests = [replace(site, functions=functions[site]) for site in left]
            host, failures = build_host(program, texts, {site.probe: guest_of(site) for site in guests})
            if isinstance(host, Failed):
                failures = failures or {site.probe: host for site in left}
            elif not failures:
                return host, guests, unfit
            refused = {site: f"outlined, it {failures[site.probe]}" for site in left if site.probe in failures}
        unfit |= refused
    return None, [], unfit


def guest_of(site: Site) -> Guest:
    symbols, original = tuple(each.symbol or "" for each in site.functions), site.original().outlined()
    assert original
    return Guest(site.source.path, symbols, original)


def _outlined(
    program: Program, sites: Sequence[Site]
) -> tuple[Mapping[str, str], dict[Site, tuple[Function, ...]], dict[Site, str]]:
    texts, functions, unfit = {}, {}, dict[Site, str]()
    for path, text in texts_with({site: _with_nests_marked(site) for site in sites}).items():
        own, toolchain = [site for site in sites if site.source.path == path], program.toolchain.for_file(path)
        labels, flags = [label for site in own for label in _labels(site)], (*toolchain.flags, *toolchain.generated)
        try:
            done = outline(Path(path), flags, toolchain.command[-1], text, labels)
        except LoopwrightError as error:
            unfit |= dict.fromkeys(own, f"it cannot be outlined: {error.reason}")
            continue
        texts[path], refused = done.text, dict(done.refused)
        found = {function.region: function for function in done.functions if function.symbol}
        for site in own:
            if missing := next((label for label in _labels(site) if label not in found), None):
                reason = refused[missing].reason if missing in refused else "it would be more than one function"
                unfit[site] = f"it cannot be outlined: {reason}"
            else:
                functions[site] = tuple(found[label] for label in _labels(site))
    return texts, functions, unfit


def _labels(site: Site) -> Iterator[str]:
    return (f"nest_{site.probe}_{number}" for number in range(len(site.plan.excerpts)))


def _with_nests_marked(site: Site) -> str:
    text, edits = site.region.text, []
    for label, excerpt in zip(_labels(site), site.plan.excerpts, strict=True):
        span = excerpt.model.span
        edits.append(Edit(span.start, span.end, site.plan.printer.marked(text[span.start : span.end], label)))
    return with_edits(text, edits)

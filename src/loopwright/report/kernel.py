"""What `kernel` made, as text and as JSON."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from loopwright.algebra.sizes import kind_of
from loopwright.report.dispatch import dispatch_document, dispatch_rows
from loopwright.report.documents import Document, search_document
from loopwright.report.layout import as_text, labelled
from loopwright.report.summary import region_lines
from loopwright.report.timing import timing_lines
from loopwright.tuning.kernels.request import KernelResult


def kernel_text(result: KernelResult, files: Mapping[str, Path]) -> str:
    lines = []
    if search := result.search:
        for region, case in zip(search.regions, result.cases, strict=False):
            title, *rows = region_lines(region, search)
            lines += [title, *labelled([("sizes", _sizes(case))] if case else []), *rows]
        lines += ["all sizes", *labelled(dispatch_rows(result.dispatch))] if result.dispatch else []
        lines += timing_lines(search.timing)
    if files:
        lines.append(f"Wrote {', '.join(map(str, files.values()))}")
    if search and result.cflags:
        lines.append(f"Compile it with {' '.join(result.cflags)}, and link with -lm.")
    return as_text(lines)


def _sizes(case: Mapping[str, tuple[int, ...]]) -> str:
    operands = defaultdict[str, list[str]](list)
    for name, lengths in case.items():
        operands[" x ".join(map(str, lengths))].append(name)
    return "; ".join(f"{', '.join(names)}: {lengths}" for lengths, names in operands.items())


def kernel_document(result: KernelResult, files: Mapping[str, Path]) -> Document:
    """With no files, the C and its header are inside."""
    signature = result.signature
    operands = [
        {
            "name": operand.name,
            "role": operand.role,
            "kind": kind_of(operand.shape),
            "sizes": [size.root.fixed or str(signature.extent(size)) for size in operand.shape if size],
            "order": ("row" if operand.by_rows else "column") if all(operand.shape) else None,
            "format": operand.format.words if all(operand.shape) else None,
            "timed_at": result.sizes.get(operand.name),
        }
        for operand in (argument.operand for argument in signature.arguments)
    ]
    return {
        "name": signature.name,
        "precision": signature.real.name,
        "operands": operands,
        "cflags": result.cflags,
        "files": {kind: str(path) for kind, path in files.items()},
        "text": None if files else result.source,
        "header": None if files else result.header,
        "search": result.search and search_document(result.search),
        "cases": result.cases,
        "dispatch": result.dispatch and dispatch_document(result.dispatch),
    }

"""A refusal and its place, for JSON."""

from typing import Any

from loopwright.ir.errors import Refusal, Span


def refusal_document(refusal: Refusal) -> dict[str, Any]:
    return {**place_document(refusal.span), "reason": refusal.reason, "way_out": refusal.way_out}


def place_document(span: Span | None) -> dict[str, Any]:
    return {"file": span and span.path, "line": span and span.line}

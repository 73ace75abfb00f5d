"""Advice as people and programs read it."""

from collections.abc import Iterator
from pathlib import Path

from loopwright.report.documents import Document
from loopwright.report.layout import labelled, paragraphs
from loopwright.report.profile import brief, evidence, nest_document
from loopwright.report.timing import interval_document
from loopwright.report.units import rounded
from loopwright.tuning.advice.results import Advice, AdviceResult, Gain, NestAdvice


def advice_text(result: AdviceResult, saved: Path | None) -> str:
    whole = [(label, f"{gain_text(gain)}: {what}") for label, gain, what in _whole(result) if gain is not None]
    parts = [brief(result.profile), *map(nest_lines, result.nests)]
    if whole:
        parts.append(["The whole program", *labelled(whole)])
    return paragraphs([*parts, [_ending(result, saved)]])


def nest_lines(tried: NestAdvice) -> list[str]:
    if not (lines := evidence(tried.nest)) and not tried.advice:
        return []
    counters = ", ".join(f"{name} {count:,.0f}" for name, count in tried.counters)
    rows = [("counters", counters)] if counters else []
    return [*lines, *labelled([*rows, *map(_row, tried.advice)])]


def gain_text(gain: Gain) -> str:
    if isinstance(gain, str):
        return f"not timed ({gain.splitlines()[0]})"
    is_noise = not gain.faster and not (gain.interval and gain.interval[1] < 1)
    return f"{rounded(gain.gain)}x" + (", within the noise" if is_noise else "")


def advice_document(result: AdviceResult, saved: Path | None) -> Document:
    return {
        "nests": [
            {**nest_document(each.nest), "counters": dict(each.counters), "advice": list(map(_document, each.advice))}
            for each in result.nests
        ],
        **{label: None if gain is None else _gain_document(gain) for label, gain, _ in _whole(result)},
        "hints_accepted": result.hints_accepted,
        "recipe": result.recipe,
        "output": saved and str(saved),
    }


def _row(advice: Advice) -> tuple[str, str]:
    proposal = advice.proposal
    why = f" ({proposal.evidence})" if proposal.evidence else ""
    text = f"line {proposal.line}: {gain_text(advice.gain)}: {proposal.title}{why}"
    return "accepted" if advice.accepted else "proposed", text


def _whole(result: AdviceResult) -> Iterator[tuple[str, Gain | None, str]]:
    accepted = "; accepted" if result.hints_accepted else ""
    yield "hints", result.hints, f"trip counts and branches, for the other nests{accepted}"
    yield "advice", result.together, "all that was accepted"
    yield "pgo", result.guided, "the compiler's profile-guided build"
    yield "both", result.both, "the advice in a profile-guided build"


def _ending(result: AdviceResult, saved: Path | None) -> str:
    if not result.recipe:
        return "Nothing was accepted, so there is no recipe."
    return (
        f"Saved as {saved}. Pass that to tune or transform with --recipe."
        if saved
        else "Save it as a recipe with -o FILE.py."
    )


def _document(advice: Advice) -> Document:
    proposal = advice.proposal
    facts = {"line": proposal.line, "title": proposal.title, "evidence": proposal.evidence}
    return {
        **facts,
        "steps": list(map(str, proposal.calls)),
        "accepted": advice.accepted,
        **_gain_document(advice.gain),
    }


def _gain_document(gain: Gain) -> Document:
    if isinstance(gain, str):
        return {"speedup": None, "faster": False, "reason": gain}
    return {"speedup": gain.gain, "faster": gain.faster, "reason": None, **interval_document(gain)}

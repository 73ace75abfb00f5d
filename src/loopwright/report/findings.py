"""What running stored or hand-written code has shown, as text and as JSON."""

from collections.abc import Iterator
from typing import Any

from loopwright.report.layout import as_text
from loopwright.report.units import cost, rounded
from loopwright.tuning.examining import Finding
from loopwright.tuning.results import Winner


def finding_text(finding: Finding) -> str:
    return as_text(_lines(finding))


def finding_document(finding: Finding) -> dict[str, Any]:
    item, winner, stored = finding.item, finding.winner, finding.stored
    return {
        "id": item.id,
        "file": item.variant and item.variant.key.file,
        "region": item.variant and item.variant.key.region,
        "verdict": finding.verdict,
        "reason": finding.reason or None,
        "basis": winner and winner.basis,
        "original_cost": winner and winner.original_cost,
        "cost": winner and winner.cost,
        "speedup": winner and winner.speedup,
        "stored": stored and {"id": stored.id, "path": str(stored.path)},
    }


def _lines(finding: Finding) -> Iterator[str]:
    item, stored = finding.item, finding.stored
    new_name = f" as {stored.title}" if stored and stored.title != item.title else ""
    reason = ": " + finding.reason.replace("\n", "\n    ") if finding.reason else ""
    yield f"{item.title}: {finding.verdict}{new_name}{reason}"
    if winner := finding.winner:
        yield f"  original   {cost(winner.original_cost, winner.basis)}"
        yield f"  tuned      {cost(winner.cost, winner.basis)}    {_gain(winner)}"
        how = "within rounding" if winner.regrouped else "bit for bit"
        yield f"  result     with strict arithmetic it agreed {how}"


def _gain(winner: Winner) -> str:
    if not winner.comparison.faster:
        return "no clear gain"
    return f"{rounded(winner.speedup)}x better" if winner.speedup else "better"

"""Results as JSON-ready dictionaries."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from loopwright.report.deploying import deployment
from loopwright.report.dispatch import dispatch_document
from loopwright.report.parameters import parameter_document
from loopwright.report.refusals import place_document, refusal_document
from loopwright.report.summary import tally
from loopwright.report.timing import interval_document, timing_document, trade_offs_document
from loopwright.tuning.reading import Reading
from loopwright.tuning.results import Application, RegionResult, TuneResult, Winner
from loopwright.tuning.rewriting import Transformed

Document = dict[str, Any]


def tuning_document(result: TuneResult, store: Path | None, tags: Mapping[str, str]) -> Document:
    """`store` is None if it is the default one."""
    return {**search_document(result), "deploy": asdict(deployment(result, store, tags))}


def search_document(result: TuneResult) -> Document:
    toolchain = result.toolchain
    return {
        "compiler": toolchain.title,
        "flags": toolchain.flags,
        "compiler_notes": [note for each in (toolchain, *toolchain.others) for note in each.notes],
        "threads": toolchain.team,
        "basis": result.basis,
        "maximize": result.maximize,
        "interrupted": result.interrupted,
        "timing": timing_document(result.timing),
        "regions": [_region(region) for region in result.regions],
        "application": result.application and _application(result.application),
        "parameters": result.parameters and parameter_document(result.parameters),
    }


def transform_document(result: Transformed) -> Document:
    regions = [
        {
            "name": region.name,
            **place_document(region.span),
            "changed": region.recipe is not None,
            "recipe": region.recipe,
            "reason": region.reason or None,
            "unproved": region.unproved,
            "build": region.build or None,
            "choices": region.trace.to_json(),
            "refusals": [refusal_document(refusal) for refusal in region.refusals],
        }
        for region in result.regions
    ]
    return {"regions": regions, "notes": result.notes}


def unread_document(reading: Reading) -> Document:
    unread = [{"name": name, **refusal_document(refusal)} for name, refusal in reading.refused]
    return {"unread": unread, "notes": reading.notes}


def _region(region: RegionResult) -> Document:
    return {
        "name": region.name,
        **place_document(region.span),
        "status": region.status,
        "reason": region.reason or None,
        "refusals": [refusal_document(refusal) for refusal in region.refusals],
        "original_cost": region.original_cost,
        "trials": len(region.trials),
        "outcomes": tally(region.trials),
        "recalled": region.recalled,
        "refused_points": region.refused_points,
        "commonest_refusal": region.commonest_refusal or None,
        "search_seconds": region.seconds,
        "runner": region.runner,
        "nodes": region.nodes,
        "steady": region.steady,
        "winner": region.winner and _winner(region.winner),
        "runners_up": list(map(_winner, region.runners_up)),
        "dispatch": region.dispatch and dispatch_document(region.dispatch),
        "trade_offs": trade_offs_document(region.trade_offs),
        "stored_at": region.stored_at and str(region.stored_at),
        "direct_program": region.direct_program and str(region.direct_program),
    }


def _application(application: Application) -> Document:
    return {
        "winners": application.winners,
        "original_costs": application.original_costs,
        "costs": application.costs,
        "speedup": application.speedup,
        **interval_document(application.comparison),
        "faster": application.comparison.faster,
        "compared": application.compared,
        "not_compared": application.skipped,
        "masked_lines": application.masked,
        "check": application.check,
        "run": application.run,
    }


def _winner(winner: Winner) -> Document:
    return {
        "recipe": winner.recipe,
        "choices": winner.choices,
        "basis": winner.basis,
        "original_costs": winner.original_costs,
        "costs": winner.costs,
        "speedup": winner.speedup,
        **interval_document(winner.comparison),
        "counters": winner.figures,
        "gflops": winner.gflops,
        "regrouped": winner.regrouped,
        "unproved": winner.unproved,
        "build": winner.build or None,
        "largest_difference": winner.difference if math.isfinite(winner.difference) else None,
        "calls": winner.counts.calls,
        "guards_passed": winner.counts.variant_calls,
        "guards_failed": winner.counts.fallback_calls,
    }

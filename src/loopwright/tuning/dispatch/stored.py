"""Making a stored tree again, on code that has changed."""

from collections.abc import Mapping
from typing import Any

from loopwright.ir.errors import LoopwrightError
from loopwright.learn.tree import Tree, from_json
from loopwright.search import Invalid, Trace, replay
from loopwright.tuning.dispatch.code import Fork, Leaf
from loopwright.tuning.errors import UsageError
from loopwright.tuning.plan import Plan


def remade(plan: Plan, record: Mapping[str, Any]) -> tuple[Fork, Tree, list[Leaf]]:
    """Raises `Invalid` if it does not fit."""
    try:
        fork = Fork(plan, range(len(plan.nests))[record["nest"]])
        leaves = [_leaf(fork, each) for each in record["versions"]]
        tree = from_json(record["tree"], len(leaves))
        fork.rewrite(fork.unchanged, tree, leaves)
    except UsageError as error:
        raise Invalid("its decision tree tests a value that the nest no longer has") from error
    except (LookupError, TypeError, ValueError, AttributeError, LoopwrightError) as error:
        raise Invalid(f"its decision tree cannot be made again ({error})") from error
    return fork, tree, leaves


def _leaf(fork: Fork, entry: Mapping[str, Any]) -> Leaf:
    if entry["trace"] is None:
        return fork.original
    rewrite, trace = replay(fork.space(entry["given"]).space, Trace.from_json(entry["trace"]))
    return Leaf(rewrite.pieces[fork.number], trace, entry["given"])

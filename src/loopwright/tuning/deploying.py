"""`apply`, with errors as the rest of the program raises them."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

from loopwright.deploy.applying import Applied
from loopwright.deploy.choosing import Wanted
from loopwright.deploy.holdings import look_up_in
from loopwright.deploy.trees import Tree, applied_to
from loopwright.ir.errors import LoopwrightError
from loopwright.tuning.errors import own_errors


def apply(
    file: str | PathLike[str],
    *,
    region: str | None = None,
    tags: Mapping[str, str] | None = None,
    store: str | PathLike[str] | None = None,
    strict: bool = False,
    cc: str | None = None,
    threads: int | None = None,
    processes: int | None = None,
    platform: str | None = None,
) -> Applied:
    """Return the file with its stored variants in place. With `strict`, having no usable variant is an error."""
    if Path(file).is_dir():
        raise LoopwrightError(f"{file} is a folder", way_out="name one of its files")
    wanted = Wanted(region, dict(tags or {}), None, threads, processes, platform)
    return apply_to(Path(file), wanted, store, cc, strict).files[Path(file)]


def apply_to(target: Path, wanted: Wanted, store: str | PathLike[str] | None, cc: str | None, strict: bool) -> Tree:
    named = None if store is None else Path(store)
    with own_errors():
        tree = applied_to(target, look_up_in(named), wanted, cc)
        if target.is_file() and not tree.is_tuned and "PerfTuning" in tree.files[target].text:
            from loopwright.tuning.annotated_winners import with_winners

            tree = replace(tree, files={target: with_winners(target, named, wanted, cc) or tree.files[target]})
    if strict and not tree.is_tuned:
        raise LoopwrightError("\n".join(tree.notes))
    return tree

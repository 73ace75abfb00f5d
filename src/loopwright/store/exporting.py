"""One script that holds a store's variants, and the package that deploys them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from loopwright import deploy
from loopwright.deploy.layout import project_root
from loopwright.deploy.variant import path_for, to_json, variants_of
from loopwright.ir.errors import LoopwrightError

_PACKAGE = Path(deploy.__file__).parent
_OPENING = _PACKAGE / "standalone" / "opening.py"


@dataclass(frozen=True, slots=True)
class Script:
    """`text` is ASCII. `inputs` are the variants and the source files that they are for."""

    text: str
    notes: tuple[str, ...]
    inputs: tuple[Path, ...]


def exported(store: Path) -> Script:
    variants, notes = variants_of(store)
    if not variants:
        raise LoopwrightError("\n".join([*notes, f"there is no variant in {store}"]), way_out="tune first")
    files = {f"{variant.key.id} {variant.key.file}": to_json(variant) for variant in variants}
    modules = {"loopwright/__init__.py": ""} | {
        f"loopwright/deploy/{path.relative_to(_PACKAGE).as_posix()}": path.read_text("latin-1")
        for path in sorted(_PACKAGE.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts and path != _OPENING
    }
    lines = [
        "#!/usr/bin/env python3",
        f"# Written by `loopwright store export`, version {version('loopwright')}. It is under the MIT licence.",
        _OPENING.read_text("ascii"),
        *_table("VARIANTS", files),
        *_table("PACKAGE", modules),
        "sys.exit(start(PACKAGE, VARIANTS))",
    ]
    sources = (project_root(store) / variant.key.file for variant in variants)
    return Script("\n".join(lines) + "\n", tuple(notes), (*(path_for(store, each.key) for each in variants), *sources))


def _table(name: str, texts: Mapping[str, str]) -> Iterable[str]:
    return [f"{name} = {{", *(line for path, text in texts.items() for line in _entry(path, text)), "}\n"]


def _entry(path: str, text: str) -> Iterator[str]:
    """A literal for each line, so that the script can be reviewed and compared."""
    yield f"    {path!a}: ("
    yield from (f"        {line!a}" for line in text.splitlines(keepends=True) or [""])
    yield "    ),"

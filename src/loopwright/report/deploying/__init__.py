"""The commands that put the variants of a tuning run into the program."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.deploy.compilers import VARIABLES
from loopwright.deploy.languages import is_header, language_of
from loopwright.deploy.layout import USUAL_STORE
from loopwright.measure.toolchain import Toolchain
from loopwright.report.deploying.builds import launched_build
from loopwright.tuning.results import Status, TuneResult


@dataclass(frozen=True, slots=True)
class Deployment:
    """Shell commands: one `apply` for each plain file, and the `build` through the launcher, with its `caveat`."""

    apply: tuple[str, ...] = ()
    build: str | None = None
    caveat: str | None = None


def deployment(result: TuneResult, store: Path | None, tags: Mapping[str, str]) -> Deployment:
    """`store` is None if it is the default one."""
    files = list(dict.fromkeys(each.span.path for each in result.regions if each.status is not Status.LEFT_ALONE))
    if not files or result.rewrites_nothing:
        return Deployment()
    if found := result.parameters:
        result = replace(result, toolchain=found.toolchain, build=result.build and found.build)
    toolchains, threads = [result.toolchain.for_file(file) for file in files], result.toolchain.target.threads
    choice = [f"--tag={key}={value}" for key, value in tags.items()]
    if threads > 1:
        choice.append(f"--threads={threads}")
    if result.build:
        # A build may change folders, and the store is found only above a file.
        is_found = store is None and all(Path(file).resolve().is_relative_to(Path.cwd()) for file in files)
        place = [] if is_found else [f"--store={os.path.abspath(store or USUAL_STORE)}"]
        build, caveat = launched_build(result.build, [*_program(), "cc", *place, *choice], toolchains)
        return Deployment((), build, caveat)
    options = [*(["--store", str(store)] if store else []), *choice]
    applies = tuple(_apply(file, toolchain, options) for file, toolchain in zip(files, toolchains, strict=True))
    sources, toolchain = [file for file in result.files if not is_header(file)], result.toolchain
    if len(set(map(language_of, sources))) != 1:
        return Deployment(applies)
    compiler = [*toolchain.command, *toolchain.flags, *sources, "-lm", "-o", f"{Path(sources[0]).stem}_tuned"]
    return Deployment(applies, shlex.join([*_program(), "cc", *options, *compiler]))


def _apply(file: str, toolchain: Toolchain, options: list[str]) -> str:
    output, compiler = Path(file).with_stem(Path(file).stem + "_tuned"), shlex.join(toolchain.command)
    is_overruled = os.environ.get(VARIABLES[language_of(file)], compiler) not in ("", compiler)
    words = ["loopwright", "apply", file, "-o", str(output), *options]
    return shlex.join([*words, "--cc", compiler] if is_overruled else words)


def _program() -> list[str]:
    beside = Path(sys.executable).with_name("loopwright")
    if shutil.which("loopwright"):
        return ["loopwright"]
    return [str(beside)] if beside.is_file() else [sys.executable, "-m", "loopwright.cli"]

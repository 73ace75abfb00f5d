"""loopwright's version of a kernel. It is saved, so that the race can be run later, or again."""

import json
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.harness import LOOPWRIGHT, BenchmarkError, call, tune
from bench.race.contenders import BUILD_LIMIT, FLAGS, GNU
from bench.race.kernels import LANGUAGES, Kernel
from bench.race.results import Settings


@dataclass(frozen=True, slots=True)
class Rewritten:
    """`recipe` holds the steps, or why the kernel was left alone. With no `source`, it holds loopwright's error."""

    source: Path | None
    recipe: str


def rewritten(kernel: Kernel, settings: Settings, keep: Path, scratch: Path, *, resume: bool) -> Rewritten:
    source, recipe = keep / kernel.source.name, keep / f"{kernel.name}.recipe"
    if not (resume and recipe.is_file()):
        recipe.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            for path in (kernel.source, *kernel.companions):
                shutil.copy(path, folder)
            try:
                recipe.write_text(_rewrite(kernel, settings, Path(folder), source.resolve()))
            except BenchmarkError as error:
                return Rewritten(None, str(error))
    return Rewritten(source, recipe.read_text())


def _rewrite(kernel: Kernel, settings: Settings, folder: Path, output: Path) -> str:
    name, compiler = kernel.source.name, GNU[kernel.language]
    options = ["--cflags", shlex.join((*FLAGS, *kernel.flags)), "--threads", str(settings.threads)]
    options += ["--reassociate"] * settings.reassociate
    if settings.budget:
        others = [path.name for path in kernel.companions if path.suffix in LANGUAGES]
        search = [name, *others, *options, "--budget", f"{settings.budget}s", "--", *kernel.arguments]
        region = tune(search, folder, compiler).region
        recipe = region["winner"] and region["winner"]["recipe"]
        call([*LOOPWRIGHT, "apply", name, "-o", str(output), *["--strict"] * bool(region["winner"])], folder)
    else:
        command = [*LOOPWRIGHT, "transform", name, "-o", str(output), "--json", "--cc", compiler, *options]
        region = json.loads(call(command, folder, limit=BUILD_LIMIT))["regions"][0]
        recipe = region["changed"] and region["recipe"]
    reasons = filter(None, [region["reason"], *(refusal["reason"] for refusal in region["refusals"])])
    return recipe or f"left alone: {next(reasons, '')}"

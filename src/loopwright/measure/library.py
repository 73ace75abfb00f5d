"""Compiling new files into a shared library, as if they stood beside one of the program's."""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from loopwright.deploy import Language
from loopwright.deploy.invocation import Invocation, Role
from loopwright.measure import flags
from loopwright.measure.build import loose_flags, step
from loopwright.measure.outcome import Failed
from loopwright.measure.process import GiveUp, never
from loopwright.measure.sources import Mode, Writer, write_interface
from loopwright.measure.toolchain import Toolchain

# The library's own helpers must win over those of the same name that the program exports.
_SHARED = ("-shared", "-Wl,-Bsymbolic-functions", "-lm")


class Libraries:
    """Several may be built at once. Two threads may then compile the same text, which does no harm."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._objects: dict[tuple[object, ...], Path] = {}

    def build(
        self, path: str, sources: Mapping[str, str], toolchain: Toolchain, mode: Mode, give_up: GiveUp
    ) -> Path | Failed:
        """Fortran sources are compiled in their order, and may use the modules of earlier ones."""
        if failed := loose_flags(mode, [toolchain]):
            return failed
        own = [*Invocation.of(toolchain.flags, Path.cwd()).words(Role.FLAG), *mode.flags(toolchain.family), "-fPIC"]
        objects: list[Path] = []
        for name, text in sources.items():
            earlier = objects if toolchain.language is Language.FORTRAN else []
            digest = hashlib.sha256(text.encode("latin-1")).digest()
            key = (path, name, digest, mode, toolchain.generated, *earlier)
            if key not in self._objects:
                output = Path(tempfile.mkdtemp(dir=self._scratch, prefix="object-"), "object.o")
                source = output.with_name(Path(name).stem + Path(path).suffix)
                Writer(mode, library=True, first=len(earlier)).write(
                    source, str(Path(path).with_name(source.name)), text
                )
                if failed := _compile(source, output, Path(path), toolchain, own, earlier, give_up):
                    shutil.rmtree(output.parent)
                    return failed
                self._objects[key] = output
            objects.append(self._objects[key])
        library = Path(tempfile.mkdtemp(dir=self._scratch, prefix="library-"), "variant.so")
        link = [*toolchain.driver, *map(str, objects), "-o", str(library), *own, *_SHARED]
        if failed := step(link, Path.cwd(), library.parent, give_up):
            shutil.rmtree(library.parent)
        return failed or library

    def remarks(self, path: str, toolchain: Toolchain) -> str:
        """What the compiler says when it is asked why it does not vectorise the file's loops."""
        own = [*Invocation.of(toolchain.flags, Path.cwd()).words(Role.FLAG), *toolchain.family.remarks]
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            source = Path(shutil.copy(path, folder))
            _compile(source, Path(folder, "object.o"), Path(path), toolchain, own, (), never)
            return Path(folder, "build.log").read_text(errors="replace")


def _compile(
    source: Path,
    output: Path,
    beside: Path,
    toolchain: Toolchain,
    own: Sequence[str],
    earlier: Sequence[Path],
    give_up: GiveUp,
) -> Failed | None:
    home, folder = Path.cwd(), output.parent
    command = [*toolchain.driver, "-w", "-c", "-o", str(output)]
    if toolchain.language is not Language.FORTRAN:
        command += ["-iquote", str((home / beside).parent), *own, *toolchain.generated, "-fvisibility=default"]
        language = ["-x", "c++" if toolchain.language is Language.CPP else "c"]
        return step([*command, *language, str(source)], home, folder, give_up)
    # Old module files in the user's folders must come last, and that includes the one in which the compiler runs.
    write_interface(folder)
    command += [*(f"-I{each.parent}" for each in earlier), *toolchain.generated, f"-I{(home / beside).parent}"]
    command += [*flags.reading_from(home, own), f"-I{home}"]
    return step([*command, str(source)], folder, folder, give_up)

"""Building by calling the compilers, with some files replaced and none of the user's touched."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopwright.deploy import DeployError, Form, Language, language_of
from loopwright.deploy.fortran.modules import compilation_order
from loopwright.deploy.invocation import FORCED_INCLUDES, INCLUDE_FOLDERS
from loopwright.deploy.languages import is_header
from loopwright.ir.errors import LoopwrightError
from loopwright.measure import flags
from loopwright.measure.build import Binary, loose_flags, new_directory, step
from loopwright.measure.cuda import Objects
from loopwright.measure.folder import Folder
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.probe_object import fortran_probe, probe_object
from loopwright.measure.process import GiveUp, never
from loopwright.measure.sources import Mode, Texts, Writer, mirror
from loopwright.measure.toolchain import Toolchain
from loopwright.source.fortran.options import options_for


@dataclass(frozen=True, slots=True)
class _Job:
    """Compiles `path` to `output`, when it is run in `folder`."""

    path: str
    output: Path
    command: Sequence[str]
    folder: Path


class CompilerBuilder:
    """Compiles and links the files. Each is compiled once as it is, and again only where its text is replaced."""

    def __init__(
        self, files: Sequence[str], toolchain: Toolchain, run: str | None, folder: Folder, scratch: Path
    ) -> None:
        self._toolchain = toolchain
        self._run = run
        self._home = Path.cwd()
        self._scratch = scratch
        self._kernels = Objects(scratch)
        self._folder = folder
        self._modules = scratch / "modules"
        self._modules.mkdir()
        self._c_files = [path for path in files if not (_is_fortran(path) or is_header(path))]
        jobs = [self._c_job(path, path, _output(scratch), ["-g"]) for path in self._c_files]
        for path in in_order([path for path in files if _is_fortran(path)], toolchain):
            jobs.append(job := self._fortran_job(path, _output(scratch), ["-g"], self._modules))
            (job.folder / Path(path).name).write_bytes(Path(path).read_bytes())
        if not jobs:
            raise LoopwrightError("only headers are named", way_out="name the program's other source files too")
        for job in jobs:
            if failed := step(job.command, job.folder, scratch, never):
                raise LoopwrightError(f"{job.path} does not compile:\n{failed.detail}")
        self._originals = {job.folder / Path(job.path).name: job.path for job in jobs if _is_fortran(job.path)}
        self._objects = {job.path: job.output for job in jobs}
        self._probe = [fortran_probe(toolchain, self._modules)] if toolchain.language is Language.FORTRAN else []
        if not self._probe:
            # With only a C++ compiler, each probed file compiles the probe itself.
            with suppress(LoopwrightError):
                self._probe = [probe_object(toolchain, self._modules)]

    def build(
        self, texts: Texts, mode: Mode, give_up: GiveUp, link: Sequence[str], added: Sequence[str] = ()
    ) -> Binary | Failed:
        """Builds with `added` flags take turns in one place, since a compiler's profile goes by the files' paths."""
        if failed := loose_flags(mode, map(self._toolchain.for_file, texts)):
            return failed
        own = [*self._toolchain.flags, *mode.flags(self._toolchain.family)]
        if isinstance(kernels := self._kernels.link_words(texts.values(), own, give_up), Failed):
            return kernels
        directory = self._scratch / "guided" if added else new_directory(self._scratch)
        directory.mkdir(exist_ok=True)
        jobs = list(self._jobs(texts, mode, directory))
        modules = (*(job.folder for job in jobs if _is_fortran(job.path)), self._modules)
        binary = Binary(directory, self._folder, directory / "program", self._run, modules)
        outputs = [*self._objects.items(), *((job.path, job.output) for job in jobs)]
        objects = {os.path.realpath(path): output for path, output in outputs}
        inputs = [*objects.values(), *(link or (() if mode is Mode.BARE else self._probe))]
        last = [
            *self._toolchain.driver,
            *map(str, inputs),
            "-o",
            str(binary.executable),
            *kernels,
            *link_flags(self._toolchain, mode),
        ]
        for command, folder in [*((job.command, job.folder) for job in jobs), (last, self._home)]:
            if failed := step([*command, *added], folder, directory, give_up):
                binary.discard()
                return failed
        if not (directory / "program").exists():
            return Failed(Cause.DID_NOT_COMPILE, "the flags stop the compiler before it links (leave out -c, -S or -E)")
        return binary

    def users_path(self, path: Path) -> Path | None:
        """The user's are the files in or below the working folder, the named ones' folders, and relative -I folders."""
        real = Path(os.path.realpath(self._originals.get(path, path)))
        includes = (each for each in flags.values(self._toolchain.flags, INCLUDE_FOLDERS) if not os.path.isabs(each))
        folders = map(
            os.path.realpath, [".", *(os.path.dirname(os.path.realpath(each)) for each in self._objects), *includes]
        )
        return real if real.is_file() and any(map(real.is_relative_to, folders)) else None

    def _jobs(self, texts: Texts, mode: Mode, directory: Path) -> Iterator[_Job]:
        writer, through_header = Writer(mode, linked=bool(self._probe)), any(map(is_header, texts))
        if through_header:
            yield from self._mirrored_jobs(texts, mode, writer, directory)
        for path, text in texts.items():
            output, extra = _output(directory), mode.flags(self._toolchain.for_file(path).family)
            source = output.with_name(Path(path).name)
            if _is_fortran(path):
                writer.write(source, path, text)
                yield self._fortran_job(path, output, extra, output.parent)
            elif not through_header:
                writer.write(source := output.with_suffix(source.suffix or ".c"), path, text)
                yield self._c_job(path, str(source), output, extra)

    def _mirrored_jobs(self, texts: Texts, mode: Mode, writer: Writer, directory: Path) -> Iterator[_Job]:
        """A header is found from the file that includes it, so all are compiled in a likeness of the user's tree."""
        root = directory / "mirror"

        def place(path: str) -> Path:
            return root / os.path.abspath(path).lstrip("/")

        def relocated(option: str, path: str) -> tuple[str, str]:
            return option, str(place(path)) if os.path.isabs(path) else path

        folders = [*map(os.path.dirname, [*texts, *self._c_files]), "."]
        folders += filter(os.path.isdir, flags.values(self._toolchain.flags, INCLUDE_FOLDERS))
        mirror(root, (Path(os.path.abspath(folder)) for folder in folders))
        for path, text in texts.items():
            if not _is_fortran(path):
                writer.write(place(path), path, text)
        for path in self._c_files:
            toolchain, output = self._toolchain.for_file(path), _output(directory)
            own = flags.rewritten(toolchain.flags, INCLUDE_FOLDERS + FORCED_INCLUDES, relocated)
            compile_it = ["-c", _operand(relocated("", path)[1]), "-o", str(output)]
            yield _Job(path, output, [*toolchain.driver, *compile_it, *own, *mode.flags(toolchain.family)], place("."))

    def _c_job(self, path: str, source: str, output: Path, extra: Sequence[str]) -> _Job:
        toolchain = self._toolchain.for_file(path)
        beside = () if source == path else ("-iquote", str((self._home / path).parent))
        command = [*toolchain.driver, *beside, "-c", _operand(source), "-o", str(output), *toolchain.flags, *extra]
        return _Job(path, output, command, self._home)

    def _fortran_job(self, path: str, output: Path, extra: Sequence[str], modules: Path) -> _Job:
        """Compiles a copy beside `output`, since old module files by the source or in our folder would come first."""
        toolchain = self._toolchain.for_file(path)
        own = flags.reading_from(self._home, toolchain.flags)
        command = [*toolchain.driver, "-c", _operand(Path(path).name), "-o", str(output)]
        command += [f"-I{self._modules}", f"-I{(self._home / path).parent}", *own, f"-I{self._home}", *extra]
        command += [word.replace("{}", str(modules)) for word in toolchain.family.modules]
        return _Job(path, output, command, output.parent)


def in_order(paths: Sequence[str], toolchain: Toolchain) -> list[str]:
    """Fortran files, each after the modules that it uses."""
    options = {path: options_for(Path(path), toolchain.flags, toolchain.command[-1]) for path in paths}
    forms = {path: Form(each.fixed, each.line_length) for path, each in options.items()}
    try:
        return compilation_order(forms, [Path(folder) for folder in flags.values(toolchain.flags, INCLUDE_FOLDERS)])
    except DeployError as error:
        raise LoopwrightError(str(error)) from error


def link_flags(toolchain: Toolchain, mode: Mode) -> list[str]:
    runtime = ["-lstdc++"] if any(other.language is Language.CPP for other in toolchain.others) else []
    return [*toolchain.flags, *mode.flags(toolchain.family), *runtime, "-lm"]


def _is_fortran(path: str) -> bool:
    return language_of(path) is Language.FORTRAN


def _operand(path: str) -> str:
    return os.path.join(".", path) if path.startswith("-") else path


def _output(directory: Path) -> Path:
    (folder := directory / f"file-{len(os.listdir(directory))}").mkdir()
    return folder / "object.o"

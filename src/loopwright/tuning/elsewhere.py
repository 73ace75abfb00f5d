"""Tuning for other machines: reaching them, and seeing the program as their compilers do."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cache, partial
from pathlib import Path

from loopwright.deploy import Language, Machine
from loopwright.deploy.languages import is_source
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.build import Commands
from loopwright.measure.database import toolchain_by
from loopwright.measure.families import families
from loopwright.measure.process import scratch_folder
from loopwright.measure.remote.builder import WRAPPERS, RemoteBuilder
from loopwright.measure.remote.cluster import JOB_OPTIONS, QUEUES, Workers, dask_client
from loopwright.measure.remote.compilers import present, stand_ins, with_headers
from loopwright.measure.remote.connection import AGENT, Start
from loopwright.measure.remote.nodes import Nodes, by_ssh, here
from loopwright.measure.remote.program import RemoteWorkload, to_send
from loopwright.measure.toolchain import Toolchain, architecture_of, default_compiler, with_caches
from loopwright.measure.workload import Workload
from loopwright.tuning import values
from loopwright.tuning.environment import variable
from loopwright.tuning.errors import UsageError
from loopwright.tuning.procedure import Procedure
from loopwright.tuning.results import Note, Progress, Step
from loopwright.tuning.setup import Settings

_C_COMPILERS = ("cc", "gcc", "clang")
_MOST_NODES = 10_000
_BUILD_HERE = "with --build-here, the compilers of this machine are used"


@dataclass(frozen=True, slots=True)
class Remote:
    """Where the program runs: `on` hosts that ssh knows, or on a Dask `cluster`, which is an address, "slurm" or "pbs".

    A queue gets so many `nodes`, each a `job` with these options. A node is waited for as long as `wait` says.
    With `build_here`, only runs are there. A program that the compilers build starts under `run_prefix`.
    """

    on: str | Sequence[str] = ()
    cluster: str | None = None
    nodes: int | None = None
    job: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    wait: float | str | None = None
    build_here: bool = False
    run_prefix: str | None = None

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(host for each in values.texts(self.on) for host in each.split(",")))

    def __bool__(self) -> bool:
        return bool(self.on or self.cluster or self.run_prefix)

    def check(self) -> None:
        if self.on and self.cluster:
            raise UsageError("--on and --cluster exclude each other")
        if bad := [host for host in self.hosts if host[:1] in "-" or len(host.split()) != 1]:
            raise UsageError(f"--on takes a host or user@host, not {bad[0]!r}", way_out="put options in ~/.ssh/config")
        if (self.nodes is not None or self.job) and self.cluster not in QUEUES:
            raise UsageError(f"--nodes and --job are for --cluster {' or '.join(QUEUES)}")
        if self.nodes is not None and not 1 <= self.nodes <= _MOST_NODES:
            raise UsageError(f"--nodes takes a number from 1 to {_MOST_NODES}, not {self.nodes}")
        if unknown := [name for name in self.job if name not in JOB_OPTIONS]:
            raise UsageError(f"--job has no option {unknown[0]!r}", way_out=f"choose from {', '.join(JOB_OPTIONS)}")
        if self.build_here and not (self.on or self.cluster):
            raise UsageError("--build-here needs --on or --cluster")
        if self.wait is not None and not self.cluster:
            raise UsageError("--wait is for --cluster")


@dataclass(frozen=True, slots=True)
class Reach:
    """With no `nodes`, all is done here. `lends`: the compilers are those there."""

    procedure: Procedure
    nodes: Nodes | None = None
    prefix: Sequence[str] = ()
    lends: bool = False
    scratch: Path = Path()

    def settled(self, stdin: int | None, alone: bool = False) -> tuple[Settings, Workload]:
        settings, workload = self.procedure.settled(stdin, alone)
        if not self.nodes:
            return settings, workload
        if workload.timing.copies > 1 or any(each.is_counter for each in workload.metrics):
            raise UsageError("--copies and counters as metrics need the program to run on this machine")
        if workload.build and not (workload.files or alone):
            raise UsageError("no profile is taken on another machine", way_out="name the source files to look into")
        if workload.build and self.prefix:
            raise UsageError("--run-prefix is for a program built from its files", way_out="put it into --run")
        own, given = settings.toolchain, {each.name: getattr(workload, each.name) for each in fields(workload)}
        if workload.build and own.command:
            own = self._as_built(self.nodes, workload, settings)
        adapted = cache(partial(self._adapted, self.nodes, workload, own))
        look_up = own.look_up and (lambda path: adapted(own.for_file(path)))
        toolchain = replace(adapted(own), others=tuple(map(adapted, own.others)), look_up=look_up)
        return replace(settings, toolchain=toolchain), RemoteWorkload(**given, nodes=self.nodes, prefix=self.prefix)

    def _as_built(self, nodes: Nodes, workload: Workload, settings: Settings) -> Toolchain:
        """The compilers and flags that the build command uses."""
        selection, commands = to_send(workload, (), self.scratch), Commands(build=workload.build)
        calls = RemoteBuilder(workload.files, settings.toolchain, commands, selection, nodes, ()).survey()
        if nodes.builder:
            _refuse_native(" ".join(word for each in calls for word in each.words))
        return toolchain_by(calls, "", workload.files, settings.toolchain)

    def _adapted(self, nodes: Nodes, workload: Workload, whole: Toolchain, toolchain: Toolchain) -> Toolchain:
        facts, machine = nodes.facts, nodes.facts.machine
        toolchain = replace(toolchain, target=with_caches(toolchain.target, facts.caches), look_up=None)
        if not toolchain.command:
            return replace(toolchain, machine=machine)
        if (made_for := architecture_of(toolchain.command)) not in (None, machine.instruction_set.split()[0]):
            if not (self.prefix or workload.run):
                reason = f"{toolchain.command[-1]} builds for {made_for}, but {facts.host} is {machine.instruction_set}"
                raise LoopwrightError(reason, way_out="give a --run-prefix such as an emulator")
            machine = Machine(f"emulated on {machine.cpu}", made_for or "")
        kind = toolchain.command, toolchain.flags, toolchain.language
        sources = ((path, whole.for_file(path)) for path in workload.files if is_source(path))
        own = [path for path, each in sources if (each.command, each.flags, each.language) == kind]
        selection = to_send(workload, toolchain.flags, self.scratch)
        found = with_headers(toolchain, list(map(os.path.relpath, own)), nodes, selection) if self.lends else ()
        return replace(toolchain, machine=machine, generated=found)


@contextmanager
def reaching(remote: Remote, procedure: Procedure, progress: Progress) -> Iterator[Reach]:
    """When it ends, nothing of ours is left there."""
    remote.check()
    if not remote:
        yield Reach(procedure)
        return
    prefix, named = values.words("--run-prefix", remote.run_prefix or ""), values.words("--cc", procedure.cc or "")[:1]
    is_there = not remote.build_here and bool(remote.on or remote.cluster)
    # A compiler that is named by its path is found there through the PATH.
    folders = [os.path.dirname(each) for each in named if is_there and os.path.isabs(each)]
    if folders and procedure.cc:
        procedure = replace(procedure, cc=procedure.cc.replace(named[0], os.path.basename(named[0]), 1))
        named = [os.path.basename(named[0])]
    compiler = next(iter(named), default_compiler(Language.C))
    start = Start(_C_COMPILERS, cache(partial(_agent_by, compiler)), prefix, folders, compiler if is_there else "")
    with ExitStack() as stack:
        scratch, nodes = stack.enter_context(scratch_folder()), _nodes(remote, start, stack, progress)
        progress(Note(f"tuning for {nodes.facts.host}: {nodes.facts}"))
        names = present(nodes, _drivers(compiler)) if is_there else []
        if folders and not present(nodes, [whole_name := os.path.join(folders[0], compiler)]):
            raise LoopwrightError(f"{whole_name} is not on {nodes.facts.host}", way_out=_BUILD_HERE)
        if is_there and not (named or procedure.build) and any(map(is_source, procedure.files)) and not names:
            raise LoopwrightError(f"there is no compiler on {nodes.facts.host}", way_out=_BUILD_HERE)
        if is_there and named and "{" not in compiler and compiler not in names:
            progress(Note(f"{compiler} is not on {nodes.facts.host}, so the program is built here"))
            names, is_there = [], False
        if not is_there and (remote.on or remote.cluster):
            nodes.builder = here(replace(start, prefix=(), compiler=""))
            _refuse_native(procedure.cflags or "")
            procedure = replace(procedure, cflags="-O3" if procedure.cflags is None else procedure.cflags)
        if is_there:
            words = values.words("--cflags", procedure.cflags or "")
            selection = to_send(Workload(tuple(filter(os.path.isfile, procedure.files))), words, scratch)
            folder = stack.enter_context(stand_ins(nodes, names, selection))
            stack.enter_context(variable("PATH", os.pathsep.join([str(folder), *os.get_exec_path()])))
        yield Reach(procedure, nodes, prefix, is_there, scratch)


def _nodes(remote: Remote, start: Start, stack: ExitStack, progress: Progress) -> Nodes:
    def note(text: str) -> None:
        progress(Note(text))

    if remote.cluster:
        job = {name: values.paths(given) for name, given in remote.job.items()}
        patience = values.amount("--wait", remote.wait) or (3600.0 if remote.cluster in QUEUES else 60.0)
        workers = Workers(stack.enter_context(dask_client(remote.cluster, remote.nodes or 1, job)), start)
        progress(Step("waiting for the first worker"))
        return stack.enter_context(closing(Nodes(workers, note, patience)))
    ssh = values.words("LOOPWRIGHT_SSH", os.environ.get("LOOPWRIGHT_SSH", "")) or ["ssh"]
    listed = [by_ssh(ssh, host, start) for host in remote.hosts] or [here(start)]
    progress(Step(f"connecting to {listed[0].name}"))
    return stack.enter_context(closing(Nodes(lambda: listed, note, spread=len(listed) > 1)))


def _drivers(compiler: str) -> list[str]:
    siblings = (family.sibling(compiler, language) for family in families() for language in Language)
    usual = (name for family in families() for name in family.drivers.values())
    names = (compiler, *_C_COMPILERS, *WRAPPERS, *map(default_compiler, Language), *usual, *siblings)
    return [name for name in dict.fromkeys(filter(None, names)) if os.sep not in name and len(name.split()) == 1]


def _refuse_native(flags: str) -> None:
    if "=native" in flags:
        raise UsageError("built here, a native flag would mean this machine", way_out="name the other's processor")


def _agent_by(compiler: str) -> bytes:
    """For a machine that has no C compiler."""
    with scratch_folder() as folder:
        (folder / "agent.c").write_bytes(AGENT.read_bytes())
        command = [compiler, "-w", "-x", "c", "agent.c", "-o", "agent"]
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise LoopwrightError(
                f"there is no C compiler there, and {shlex.join(command)} fails here:\n{done.stderr[:400]}"
            )
        return (folder / "agent").read_bytes()

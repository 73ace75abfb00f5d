"""Other machines, on loopback: an sshd, Dask workers and a one-node Slurm, each started for a test."""

import getpass
import json
import os
import secrets
import shlex
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from support.programs import missing, need


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def processes_in(folder):
    """Those that work there."""
    found = []
    for each in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [int(each.name)] * os.readlink(each / "cwd").startswith(f"{folder}/")
    return found


def daemon(name):
    return need(f"/usr/sbin/{name}")


@contextmanager
def running(command, log, **options):
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


class Server:
    """Its hosts `one` and `two` work in `room`, and have `tools` first in their PATH. `stranger`'s key is not known."""

    def __init__(self, folder):
        self.folder, self.room, self.tools, self.port = folder, folder / "room", folder / "tools", free_port()
        for each in (self.room, self.tools):
            each.mkdir(parents=True)
        self.command = shlex.join([need("ssh"), "-F", str(folder / "config")])
        for key in ("host", "user"):
            subprocess.run([need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known").write_text(f"known {(folder / 'host.pub').read_text()}")
        (folder / "config").write_text(
            f"Host one two\n HostKeyAlias known\nHost *\n HostName 127.0.0.1\n Port {self.port}\n BatchMode yes\n"
            f" IdentityFile {folder}/user\n UserKnownHostsFile {folder}/known\n StrictHostKeyChecking yes\n"
        )
        self.set_path("/usr/bin:/bin")
        (folder / "server").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            f"PidFile none\nStrictModes no\nUsePAM yes\nPasswordAuthentication no\n"
            f"ForceCommand /bin/sh {folder}/login\n"
        )

    def set_path(self, path):
        login = f'echo Welcome; TMPDIR={self.room} PATH={self.tools}:{path} exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"\n'
        (self.folder / "login").write_text(login)

    def tool(self, name, script):
        (self.tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.tools / name).chmod(0o755)

    @property
    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")

    def drop(self):
        """End its connections as a broken network would, and go on listening."""
        for child in _descendants(self.process.pid):
            with suppress(OSError):
                if Path(f"/proc/{child}/comm").read_text().startswith("sshd"):
                    os.kill(child, 9)

    def is_clean(self):
        return not (any(self.room.iterdir()) or processes_in(self.room))

    @contextmanager
    def started(self):
        with suppress(OSError):
            os.makedirs("/run/sshd", exist_ok=True)
        command = [daemon("sshd"), "-D", "-e", "-f", self.folder / "server"]
        with running(command, self.folder / "log") as self.process:
            until(lambda: _listens(self.port))
            yield self


def _descendants(process):
    with suppress(OSError):
        for child in map(int, Path(f"/proc/{process}/task/{process}/children").read_text().split()):
            yield from [child, *_descendants(child)]


@contextmanager
def dask_cluster(folder, environments, declared=True):
    """Gives the scheduler's address and the workers, which work in `folder`/room."""
    (room := folder / "room").mkdir(parents=True)
    file, quiet = (
        folder / "scheduler.json",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )

    def start(what, *words, **variables):
        command = [sys.executable, "-m", f"distributed.cli.dask_{what}", *quiet, "--scheduler-file", file, *words]
        return stack.enter_context(running(command, folder / "log", env={**os.environ, **variables}))

    with ExitStack() as stack:
        start("scheduler", "--port", "0")
        own = ["--no-nanny", "--nthreads", "1", "--local-directory", folder, *["--resources", "node=1"] * declared]
        workers = [
            start("worker", *own, "--name", str(at), TMPDIR=str(room), **each) for at, each in enumerate(environments)
        ]
        until(lambda: (folder / "log").read_text().count("Registered to:") == len(workers))
        yield json.loads(file.read_text())["address"], workers


@contextmanager
def slurm(folder):
    """Gives the variables with which its commands reach it."""
    if os.geteuid():
        missing("root, which slurmd needs,")
    folder.mkdir()
    host, user, key = socket.gethostname().partition(".")[0], getpass.getuser(), folder / "munge.key"
    key.write_bytes(secrets.token_bytes(128))
    key.chmod(0o600)
    (folder / "slurm.conf").write_text(
        f"ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={free_port()}\nSlurmdPort={free_port()}\n"
        f"SlurmUser={user}\nAuthInfo=socket={folder}/munge\nStateSaveLocation={folder}/state\nSlurmdSpoolDir={folder}/spool\n"
        f"SlurmctldPidFile={folder}/c.pid\nSlurmdPidFile={folder}/d.pid\nProctrackType=proctrack/linuxproc\n"
        "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nMpiDefault=none\nSchedulerParameters=batch_sched_delay=0\n"
        f"NodeName={host} NodeAddr=127.0.0.1 CPUs=1 RealMemory=1000\nPartitionName=short Nodes=ALL Default=YES\n"
    )
    variables = {"SLURM_CONF": str(folder / "slurm.conf")}
    files = {"socket": "munge", "key-file": key.name, "pid-file": "m.pid", "seed-file": "seed"}
    munge = [
        daemon("munged"),
        "--foreground",
        "--force",
        *(f"--{name}={folder / each}" for name, each in files.items()),
    ]
    with ExitStack() as stack:
        stack.enter_context(running(munge, folder / "log"))
        until((folder / "munge").exists)
        for name in ("slurmctld", "slurmd"):
            stack.enter_context(running([daemon(name), "-D"], folder / "log", env=os.environ | variables))
        state = [need("sinfo"), "--noheader", "--format=%T"]
        until(
            lambda: subprocess.run(state, env=os.environ | variables, capture_output=True).stdout.strip() == b"idle", 40
        )
        yield variables

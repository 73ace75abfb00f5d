"""Dask workers as nodes. Only the connection passes through Dask, so a worker needs nothing of loopwright."""

from __future__ import annotations

import ipaddress
import logging
import os
import shlex
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from secrets import token_hex
from typing import Any
from urllib.parse import urlsplit

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.process import scratch_folder
from loopwright.measure.remote import pipe
from loopwright.measure.remote.connection import Start
from loopwright.measure.remote.nodes import Node

QUEUES = {"slurm": "SLURMCluster", "pbs": "PBSCluster"}
_PASSED_ON = ("queue", "account", "walltime", "interface")
JOB_OPTIONS = (*_PASSED_ON, "memory", "cores", "host", "python", "directive", "setup")
_QUIET_HTTP = "127.0.0.1:0"
"""Dask's HTTP servers cannot be turned off, and have no TLS."""
_FRESH_SECONDS = 1.0
_CONNECTING_SECONDS = 15


class Workers:
    """Of the workers on one host, one is used, unless each has the resource `node`."""

    def __init__(self, client: Any, start: Start) -> None:
        self._client, self._start, self._lock = client, start, threading.Lock()
        self._nodes: dict[str, tuple[str, Node]] = {}
        self._looked = -_FRESH_SECONDS

    def __call__(self) -> list[Node]:
        with self._lock:
            if time.monotonic() - self._looked > _FRESH_SECONDS:
                self._look()
                self._looked = time.monotonic()
            return [node for _, node in self._nodes.values()]

    def _has(self, address: str) -> bool:
        self()
        return any(own == address for own, _ in list(self._nodes.values()))

    def _look(self) -> None:
        workers = {}
        with suppress(OSError):
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
        for place, (address, node) in list(self._nodes.items()):
            if address not in workers:
                node.is_lost = True
                del self._nodes[place]
        for address, worker in workers.items():
            place = address if "node" in worker["resources"] else worker["host"]
            if place not in self._nodes:
                shell = partial(_Relay, self._client, address, partial(self._has, address))
                self._nodes[place] = address, Node(f"worker {worker['name']} at {address}", shell, self._start)


class _Relay:
    """Dask would try for half a minute to reach a worker that `is_there` no more."""

    def __init__(self, client: Any, address: str, is_there: Callable[[], bool]) -> None:
        self._client, self._address, self._is_there, self._name = client, address, is_there, token_hex(8)
        self._has_failed = False

    def exchange(self, request: bytes | None, ending: bytes) -> bytes:
        if self._has_failed or not self._is_there():
            raise ConnectionError("the worker is gone")
        try:
            replies = self._client.run(pipe.relay, self._name, request, ending, workers=[self._address])
            reply: bytes = replies[self._address]
        except Exception as error:  # Dask tells of a lost worker in many ways.
            self._has_failed = True
            raise ConnectionError(str(error).partition("\n")[0] or type(error).__name__) from error
        return reply

    def close(self) -> None:
        with suppress(ConnectionError):
            self.exchange(None, b"")


@contextmanager
def dask_client(cluster: str, count: int, job: Mapping[str, list[str]]) -> Iterator[Any]:
    """Of the scheduler at that address, or of a new one with `count` jobs in one of the `QUEUES`."""
    try:
        import cloudpickle
        import dask
        import distributed

        _import_queues()
    except ImportError as error:
        way_out = "install it with: pip install 'loopwright[cluster]'"
        raise LoopwrightError(f"a cluster needs Dask ({error})", way_out=way_out) from error
    cloudpickle.register_pickle_by_value(pipe)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        scratch = str(stack.enter_context(scratch_folder()))
        settings = {"distributed.comm.timeouts.connect": _CONNECTING_SECONDS, "temporary-directory": scratch}
        stack.enter_context(dask.config.set(settings))
        try:
            if cluster in QUEUES:
                scheduler = stack.enter_context(queue_cluster(cluster, job))
                scheduler.sync(_submit, scheduler, count)
                scheduler.adapt(minimum_jobs=count, maximum_jobs=count)
            else:
                _require_private(cluster)
            connect: Any = distributed.Client
            client = stack.enter_context(connect(scheduler if cluster in QUEUES else cluster, set_as_default=False))
        except (OSError, RuntimeError, ValueError, TypeError, ImportError) as error:
            raise LoopwrightError(f"cannot use the cluster {cluster}: {str(error).strip()[-600:]}") from error
        yield client


def _import_queues() -> None:
    """On import, dask-jobqueue makes Ctrl-C end the process as if all were well."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is threading.main_thread():
        import_module("dask_jobqueue")
        signal.signal(signal.SIGINT, handler)


async def _submit(scheduler: Any, count: int) -> None:
    """Only in the scheduler's own loop is a refusal by the queue raised."""
    from distributed import Status

    scheduler.scale(jobs=count)
    try:
        await scheduler
    except Exception:
        # Dask would fail in closing a job that has not started.
        for job in scheduler.workers.values():
            job.status = Status.failed
        raise


def queue_cluster(queue: str, job: Mapping[str, list[str]]) -> Any:
    """Each job has a whole node and one worker. What is not in `job` comes from Dask's own configuration."""
    import dask
    import dask_jobqueue

    def own(name: str) -> Any:
        return dask.config.get(f"jobqueue.{queue}.{name}", None)

    given = {name: values[-1] for name, values in job.items()}
    cores, memory = int(given.get("cores", 1)), given.get("memory") or own("memory")
    options: dict[str, object] = {name: given[name] for name in _PASSED_ON if name in given}
    if queue == "slurm":
        options |= {"job_cpu": cores, "job_mem": None if memory else "0"}
    elif "cores" in given:
        options["resource_spec"] = f"select=1:ncpus={cores}" + (f":mem={memory}" if memory else "")
    os.makedirs(shared := os.path.expanduser(own("shared-temp-directory") or "~/.cache/loopwright"), exist_ok=True)
    alone = "--exclusive" if queue == "slurm" else "-l place=excl"
    return getattr(dask_jobqueue, QUEUES[queue])(
        **options,
        cores=1,
        processes=1,
        nanny=False,
        # Under a shell, the worker would outlive a cancelled job where the queue tracks processes by their parents.
        python="exec " + (given.get("python") or own("python") or shlex.quote(sys.executable)),
        memory=memory or "4GB",
        job_name="loopwright",
        security=True,
        shared_temp_directory=shared,
        log_directory=own("log-directory") or shared,
        silence_logs=logging.CRITICAL,
        job_extra_directives=[alone, *(own("job-extra-directives") or ()), *job.get("directive", ())],
        job_script_prologue=[*(own("job-script-prologue") or ()), *job.get("setup", ())],
        worker_extra_args=["--no-dashboard", "--dashboard-address", _QUIET_HTTP],
        scheduler_options={"dashboard": False, "dashboard_address": _QUIET_HTTP}
        | ({"host": given["host"]} if "host" in given else {}),
    )


def _require_private(address: str) -> None:
    """Whoever can reach a scheduler without TLS can run anything as its user."""
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if not (parts.port and parts.hostname):
        raise ValueError("it is not slurm, pbs, or an address such as tls://host:8786")
    if parts.scheme != "tls":
        places = {str(each[4][0]) for each in socket.getaddrinfo(parts.hostname, None)}
        if not all(ipaddress.ip_address(each).is_loopback for each in places):
            way_out = "start it with --protocol tls, or reach it through an ssh tunnel"
            raise LoopwrightError(f"the scheduler at {address} is beyond this machine, and has no TLS", way_out=way_out)

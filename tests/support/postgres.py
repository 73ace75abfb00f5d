"""A PostgreSQL server of the tests' own, which listens only on a socket in a private folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg
from support.programs import missing

PASSWORD = "s3cret-w0rd"


class Server:
    def __init__(self, folder):
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        self._programs = Path(found or missing("postgresql")).parent
        self._folder, self._names = folder, count()
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._call("initdb", "-U", "tuner", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale")

    def start(self):
        self._call("pg_ctl", "start", "-w", "-l", "log", "-o", f"-F -k {self._folder} -c listen_addresses=''")

    def stop(self, check=True):
        self._call("pg_ctl", "stop", "-w", "-m", "immediate", check=check)

    def address(self, database, password=PASSWORD):
        return f"postgresql://tuner:{password}@/{database}?host={self._folder}&port=5432"

    def new_database(self):
        name = f"team{next(self._names)}"
        with psycopg.connect(self.address("postgres"), autocommit=True) as connection:
            connection.execute(f"create database {name} encoding 'UTF8' template template0")
        return self.address(name)

    def _call(self, program, *words, check=True):
        command, environment = [self._programs / program, "-D", "data", *words], {"PATH": os.defpath}
        subprocess.run(command, cwd=self._folder, user=self._user, env=environment, check=check, capture_output=True)


@contextmanager
def running_server():
    # Not in pytest's folders, which another user cannot enter, and whose paths are too long for a socket.
    with tempfile.TemporaryDirectory(prefix="pg-", dir="/tmp") as folder:
        server = Server(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop(check=False)

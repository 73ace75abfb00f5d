import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.accidents import WAYS, Ordeal, assert_whole, trials_shown, trials_stored
from support.programs import missing, need
from support.project import ANY_VARIANT_WINS, Project

from loopwright.ir.errors import LoopwrightError
from loopwright.store.files import create_store, write_into


@pytest.mark.parametrize("way", WAYS)
def test_a_killed_tuner_loses_nothing_and_leaves_nothing(tmp_path, way):
    ordeal, chance = Ordeal(tmp_path, way), random.Random()
    ordeal.kill(1, after_seconds=chance.uniform(0, 2))
    ordeal.kill(2, after_seconds=chance.uniform(0, 0.5), after_trials=1)
    ordeal.kill(3, after_trials=1, whole_job=True)
    assert ordeal.trials >= 2
    assert list(ordeal.project.scratch.iterdir())
    ordeal.finish(3)


def test_four_tuners_share_a_new_store(tmp_path):
    project, store = Project(tmp_path), tmp_path / "project/.loopwright"
    words = ["tune", "main.c", *ANY_VARIANT_WINS, "--trials", "2"]
    tuners = [project.start(*words, f"--seed={seed}", f"--tag=pair={seed // 2}") for seed in range(4)]
    errors = [tuner.communicate(timeout=600)[1].decode() for tuner in tuners]
    assert [tuner.returncode for tuner in tuners] == [0] * 4, errors
    assert trials_stored(store) >= sum(map(trials_shown, errors)) >= 4
    assert sorted(json.loads(path.read_text())["key"]["tags"]["pair"] for path in project.variants()) == ["0", "1"]
    assert_whole(store)
    assert [*project.scratch.iterdir(), *store.rglob("*.tmp")] == []


class Disk:
    """A small file system, mounted in the namespace of one process. `seen` is the way to it from outside."""

    def __init__(self, holder, folder):
        self.folder, self.seen = folder, Path(f"/proc/{holder}/root{folder}")
        self._enter = [need("nsenter"), f"--target={holder}", "--user", "--mount", "--preserve-credentials"]

    def fill(self, leaving=0):
        room = os.statvfs(self.seen)
        with (self.seen / "ballast").open("ab") as ballast:
            ballast.write(bytes(max(room.f_bavail * room.f_frsize - leaving, 0)))

    def free(self):
        (self.seen / "ballast").unlink()

    def tune(self, project, *words, scratch=None):
        command = [*self._enter, "env", "-C", project.folder, f"TMPDIR={scratch or project.scratch}", sys.executable]
        command += ["-m", "loopwright.cli", "tune", "main.c", *ANY_VARIANT_WINS, "--trials=2", *words]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=16m none "$0" && echo ready && read -r _'
    command = [need("unshare"), "--user", "--map-root-user", "--mount", "sh", "-c", script, tmp_path / "disk"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            missing("a kernel that lets users mount a file system")
        yield Disk(holder.pid, tmp_path / "disk")


def test_a_file_that_does_not_fit_leaves_the_old_one(disk):
    store = disk.seen / "store"
    create_store(store)
    write_into(store, store / "file", "old")
    disk.fill(leaving=8192)
    with pytest.raises(LoopwrightError, match="No space left"):
        write_into(store, store / "file", "new" * 10000)
    assert {path.name for path in store.iterdir()} == {".gitignore", "lock", "file"}
    assert (store / "file").read_text() == "old"


def test_a_full_store_keeps_what_it_has(tmp_path, disk):
    project, store, flag = Project(tmp_path), disk.seen / "store", f"--store={disk.folder}/store"
    assert disk.tune(project, flag).returncode == 0
    variants = {path: path.read_bytes() for path in store.glob("variants/*/*")}
    disk.fill()
    full = disk.tune(project, flag, "--tag=n=2")
    assert full.returncode == 1
    assert re.search("No space left|disk is full", full.stderr.splitlines()[-1]), full.stderr
    assert {path: path.read_bytes() for path in store.glob("variants/*/*")} == variants != {}
    disk.free()
    assert disk.tune(project, flag, "--tag=n=2").returncode == 0
    assert trials_stored(shutil.copytree(store, tmp_path / "copy")) >= 4
    assert len(list(store.glob("variants/*/*.json"))) == 2
    assert_whole(store)


@pytest.mark.parametrize("room", [16 << 10, 4400 << 10])
def test_a_full_scratch_folder_is_named_and_blamed_on_no_variant(tmp_path, disk, room):
    project = Project(tmp_path)
    disk.fill(leaving=room)
    full = disk.tune(project, scratch=disk.folder)
    assert full.returncode == 1, full.stdout
    assert "No space left" in full.stderr
    assert [path.name for path in disk.seen.iterdir()] == ["ballast"]
    assert trials_stored(project.folder / ".loopwright") == 0

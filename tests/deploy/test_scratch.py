import subprocess
import sys
import tempfile

import pytest

from loopwright.deploy.scratch import scratch_folder, sweep

HOLDER = """
from loopwright.deploy.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "read-only").mkdir()
    (folder / "read-only/file").touch()
    (folder / "read-only").chmod(0o500)
    print(folder.name, flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)


def test_a_sweep_takes_only_the_folders_of_the_dead(tmp_path):
    (tmp_path / "loopwright-notes").mkdir()
    holder = subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with holder, scratch_folder() as own:
        theirs = holder.stdout.readline().strip()
        sweep()
        assert {path.name for path in tmp_path.iterdir()} == {"loopwright-notes", own.name, theirs}
        holder.kill()
        holder.wait()
        sweep()
        assert {path.name for path in tmp_path.iterdir()} == {"loopwright-notes", own.name}
    assert [path.name for path in tmp_path.iterdir()] == ["loopwright-notes"]


def test_links_are_not_followed(tmp_path):
    (tmp_path / "results").mkdir(0o500)
    with scratch_folder() as folder:
        (folder / "link").symlink_to(tmp_path / "results")
        folder.with_name(folder.name + "x").symlink_to(tmp_path / "results")
        sweep()
    assert (tmp_path / "results").stat().st_mode & 0o777 == 0o500

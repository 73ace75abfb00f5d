"""The tutorial's commands, in order."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_command_of_the_tutorial_works(tmp_path):
    shutil.copytree(ROOT / "examples" / "application", tmp_path / "copy")
    blocks = re.findall(r"^```sh\n(.*?)^```$", (ROOT / "docs" / "tutorial.md").read_text(), re.MULTILINE | re.DOTALL)
    # A verdict by the clock could go either way, so here any variant wins.
    run = """'./plate input.txt; echo cost $(grep -q "loopwright: " sweep.c && echo 1 || echo 4)'"""
    scored = rf"sweep.c --trials 1 --run {run} --metric 'cost (\d+)'"
    script = "".join(blocks).replace('--run "./plate input.txt" --budget 20s', scored)
    environment = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path / "copy", env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "sweep.c: region" in done.stdout and "stale" in done.stderr and (tmp_path / "copy" / "report.html").is_file()

"""What a project is called in a history that it shares with others."""

import os
import platform
import re
import subprocess
from pathlib import Path

from loopwright.deploy.layout import project_root

_AROUND_A_REPOSITORY = re.compile(r"^(\w[\w+]*://)?(.*@)?|(\.git)?/*([?#].*)?$")


def project_name(store: Path) -> str:
    """All clones of a repository have one name. Outside of one, it is this folder on this host."""
    if given := os.environ.get("LOOPWRIGHT_PROJECT"):
        return given
    root = project_root(store)
    if not (origin := _git(root, "config", "--get", "remote.origin.url")):
        return f"{platform.node()}:{root}"
    repository = _AROUND_A_REPOSITORY.sub("", origin).replace(":", "/")
    return f"{repository}/{_git(root, 'rev-parse', '--show-prefix')}".rstrip("/")


def _git(folder: Path, *words: str) -> str:
    try:
        done = subprocess.run(["git", *words], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError:
        return ""
    return os.fsdecode(done.stdout).strip()

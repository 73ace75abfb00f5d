"""Writing what the user has asked for, whole or not at all."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Mapping

from loopwright.deploy.errors import DeployError
from loopwright.deploy.layout import USUAL_STORE

NOT_SOURCE = {".git", ".hg", ".svn", USUAL_STORE.name}


def is_among(output: Path, inputs: Iterable[str | Path]) -> bool:
    return output.exists() and any(os.path.exists(file) and output.samefile(file) for file in inputs)


def write_file(path: Path, data: bytes | Iterable[bytes]) -> None:
    """A reader sees the old file or the new one. A device or a pipe cannot be replaced, and is written to."""
    draft, is_special = _draft(path), os.path.exists(path) and not path.is_file()
    try:
        with (path if is_special else draft).open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
        if not is_special:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            draft.replace(path.resolve())
    except OSError as error:
        raise DeployError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_tree(folder: Path, output: Path, changed: Mapping[Path, bytes]) -> None:
    """Copy `folder` to a new or empty `output`, with other contents for some of its files."""
    draft = _draft(output)

    def left_out(parent: str, names: list[str]) -> set[str]:
        paths = [Path(parent).resolve() / name for name in names]
        special = [path for path in paths if not (path.is_symlink() or path.is_file() or path.is_dir())]
        return NOT_SOURCE | {path.name for path in paths if path in (draft, output.resolve(), *special)}

    try:
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise DeployError(f"{output} is not an empty folder; remove it, or name another")
        shutil.copytree(folder, draft, symlinks=True, ignore=left_out)
        for path, data in changed.items():
            copy = draft / path.relative_to(folder)
            copy.parent.chmod(copy.parent.stat().st_mode | 0o200)
            copy.unlink()  # It may be a link to the user's own file.
            copy.write_bytes(data)
        draft.replace(output.resolve())
    except shutil.Error as error:
        raise DeployError(f"cannot write {output}: {error.args[0][0][2]}") from error
    except OSError as error:
        raise DeployError(f"cannot write {output}: {error.strerror}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _draft(path: Path) -> Path:
    return path.resolve().parent / f".loopwright-{os.getpid()}.tmp"

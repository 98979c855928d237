"""The files that results are kept in."""

import os
import uuid
from pathlib import Path

from arhmm_jax.errors import InputError

Where = str | os.PathLike[str]


def file_at(path: Where, name: str = "path") -> Path:
    """The argument `name`, which need not exist yet."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{name} is {path!r}. Give the path of a file.")
    if (file := Path(path).expanduser()).is_dir():
        raise InputError(f"{path} is a folder. Give the path of a file.")
    return file


def write_whole(path: Where, text: str) -> None:
    """The file has its old content or all of the new, whatever happens."""
    target = file_at(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".arhmm-{uuid.uuid4().hex}")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)

"""Writes the files that commands make, whole or not at all, and never over a user's own."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from hierarq.grammar.diagnostics import HierarqError

HEAD = 400  # bytes


def check_free(path: Path, overwrite: bool, signature: str = "") -> None:
    """Before the work, so that none is spent on a file that cannot be written.

    A file that starts with `signature` was made in the same way and can be made again.
    """
    if path.is_dir():
        raise HierarqError(f"{path} is a folder; name a file")
    if path.exists() and not (overwrite or _is_signed(path, signature)):
        raise HierarqError(f"{path} already exists; name a new file, or replace it with --force")
    nearest = next(each for each in path.absolute().parents if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise HierarqError(
            f"cannot write to {path}: {nearest} is not a folder that can be written in"
        )


def write(path: Path, contents: str | bytes, overwrite: bool, signature: str = "") -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        if overwrite and path.exists():
            shutil.copymode(path, partial)
        if not (overwrite or _is_signed(path, signature)):
            path.touch(exist_ok=False)  # It may have been made meanwhile.
        partial.replace(path)
    except FileExistsError:
        raise HierarqError(f"{path} already exists, so the result is in {partial}") from None
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise HierarqError(f"cannot write to {path}: {error.strerror}") from None


def _is_signed(path: Path, signature: str) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(signature) and signature.encode() in file.read(HEAD)
    return False

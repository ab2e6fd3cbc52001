"""Write files and folders that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from seqcrowd.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` once the block has ended without error."""
    if Path(path).is_dir():
        raise InputError("This is a folder", "Name a file to write", path=path)
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe must be written to, not replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    with _draft(path) as (draft, target):
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` once the block has ended without error.

    An existing folder is replaced only if all that it holds is being written again, so that a
    mistyped path cannot delete someone's work.
    """
    if Path(path).exists() and not Path(path).is_dir():
        raise InputError("This is a file", "Name a folder to write", path=path)
    with _draft(path) as (draft, target):
        draft.mkdir()
        yield draft
        if not target.exists():
            draft.replace(target)
            return
        for entry in target.rglob("*"):
            if not (draft / (name := entry.relative_to(target))).exists():
                raise InputError(
                    f"This folder holds {name}, which writing here would delete",
                    "Name a new or empty folder",
                    path=path,
                )
        if target.samefile(os.curdir):
            # A new folder would leave the user's shell in a deleted one.
            for entry in sorted(draft.rglob("*")):
                if entry.is_dir():
                    (target / entry.relative_to(draft)).mkdir(exist_ok=True)
                else:
                    entry.replace(target / entry.relative_to(draft))
            return
        with _draft(path) as (former, _):
            try:
                target.replace(former)
                draft.replace(target)
            finally:
                if not target.exists():
                    former.replace(target)


@contextmanager
def _draft(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """Yield an unused name beside the real target of `path`, and remove whatever stays there."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft, target
    except OSError as error:
        if error.filename is None or str(error.filename).startswith(str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        elif draft.exists():
            draft.unlink()

"""Scratch folders that a later run can tell from those still in use."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _LOCK, _MARK = "seqcrowd-", "lock", "seqcrowd-scratch"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new folder in `parent`, or in the temporary folder, and remove it afterwards.

    The operating system holds its lock, which is thus free once the process has been killed.
    """
    from filelock import FileLock

    folder = tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent)
    with folder as name, FileLock(Path(name, _LOCK)):
        Path(name, _MARK).touch()  # Only now, so that nobody clears it before it is locked.
        yield Path(name)


def clear_abandoned(parent: Path | None = None) -> None:
    """Remove the scratch folders that killed processes have left. Other users' stay."""
    for folder in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        from filelock import FileLock  # Slow to import, and seldom needed.

        with suppress(OSError):  # A lock that is held raises one too.
            if (folder / _MARK).is_file() and not folder.is_symlink():
                with FileLock(folder / _LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)

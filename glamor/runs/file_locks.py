"""Locks on files and run folders, which the operating system releases when their holder dies."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import filelock

from glamor.errors import BadInput

LOCK_FILE = ".lock"
OWNER_FILE = ".owner"  # without flock, this file's existence is a folder's lock
_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = False) -> Iterator[None]:
    """Lock an existing file. Without `wait`, raise BlockingIOError if another process has it.

    Where the file system has no `flock`, the lock holds among this machine's processes only.
    """
    with ExitStack() as stack:
        if not _flock(stack.enter_context(path.open("rb" if shared else "r+b")), shared, wait):
            flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
            local = stack.enter_context(os.fdopen(os.open(_local_file(path), flags, 0o600), "r+b"))
            if not _flock(local, shared, wait):
                raise OSError(f"cannot lock {path}; set TMPDIR to a folder on a local disk")
        yield


def is_locked(path: Path) -> bool:
    try:
        with locked(path, shared=True):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


def lock_folder(path: Path) -> AbstractContextManager[object]:
    """Create the folder and lock it, or refuse. Leaving the result's `with` block unlocks it."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        if has_flock := supports_flock(path):
            return filelock.FileLock(path / LOCK_FILE).acquire(blocking=False)
        # The first attempt removes the file of a dead process on this machine; the next one locks.
        return filelock.SoftFileLock(path / OWNER_FILE).acquire(timeout=0.3)
    except filelock.Timeout:
        if has_flock:
            raise BadInput(f"{path} is in use by another process; stop that first") from None
        owner, file = "another process", path / OWNER_FILE
        with suppress(OSError, ValueError):
            pid, host, *_ = file.read_text().split()
            owner = f"process {pid} on {host}"
        raise BadInput(
            f"{path} is locked by {owner}; stop that first, or if it was killed, delete {file} "
            "(this file system has no flock, so a lock can outlive its owner)"
        ) from None
    except OSError as error:
        raise BadInput(f"cannot write to {path}: {error.strerror}") from None


def supports_flock(directory: Path) -> bool:
    with tempfile.TemporaryFile(dir=directory, prefix=".") as file:
        return _flock(file, shared=False, wait=False)


def unlink_with_lock(path: Path) -> None:
    """Delete a file, and the local file that may have been locked in its place."""
    path.unlink()
    _local_file(path).unlink(missing_ok=True)


def _flock(file: IO[bytes], shared: bool, wait: bool) -> bool:
    """Lock `file`, or return False if its file system cannot."""
    import fcntl  # here, so that Windows gets as far as its one-line refusal

    operation = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
    try:
        fcntl.flock(file, operation)
    except OSError as error:
        if error.errno in _UNSUPPORTED:
            return False
        raise
    return True


def _local_file(path: Path) -> Path:
    digest = hashlib.sha256(bytes(path.resolve())).hexdigest()[:24]
    return Path(tempfile.gettempdir(), f"glamor-{os.getuid()}-{digest}.lock")

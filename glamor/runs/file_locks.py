"""Locks on files, which the operating system releases when their holder dies."""

import errno
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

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

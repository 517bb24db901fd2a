"""The lock that keeps two processes from writing to one run folder."""

from contextlib import suppress
from pathlib import Path

import filelock

from glamor.errors import BadInput
from glamor.runs.file_locks import supports_flock

LOCK_FILE = ".lock"
OWNER_FILE = ".owner"  # without flock, this file's existence is the lock


def lock_folder(path: Path) -> filelock.BaseFileLock:
    """Create the folder and lock it, or refuse. The caller releases the lock."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        return _flock(path) if supports_flock(path) else _owner_file_lock(path)
    except OSError as error:
        raise BadInput(f"cannot write to {path}: {error.strerror}") from None


def _flock(path: Path) -> filelock.BaseFileLock:
    lock = filelock.FileLock(path / LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise BadInput(f"{path} is in use by another process; stop that first") from None
    return lock


def _owner_file_lock(path: Path) -> filelock.BaseFileLock:
    file = path / OWNER_FILE
    lock = filelock.SoftFileLock(file)
    try:
        # The first attempt removes the file of a dead process on this machine; the next one locks.
        lock.acquire(timeout=0.3)
    except filelock.Timeout:
        owner = "another process"
        with suppress(OSError, ValueError):
            pid, host, *_ = file.read_text().split()
            owner = f"process {pid} on {host}"
        raise BadInput(
            f"{path} is locked by {owner}; stop that first, or if it was killed, delete {file} "
            "(this file system has no flock, so a lock can outlive its owner)"
        ) from None
    return lock

"""The cache of generated goals that runs on one machine share.

An entry is valid only for the code, packages and renderer that made it. The key covers all of
glamor's source and every installed package, so there is no list of dependencies to keep up.
"""

import hashlib
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from glamor.acting.policies import RandomPolicy
from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.runs.files import digest
from glamor.runs.provenance import source_checksum

SAMPLE_STEPS = 8
# Taken on import, because an edit made after that does not change the code that is running.
_SOURCE = source_checksum()


@contextmanager
def cache_entry(settings: Any, sampler: TrajectorySampler) -> Iterator[Path]:
    """The folder for the goals of `settings`, locked so that runs that start together share it.

    Outdated entries for the same settings are deleted, so editing code does not fill the disk.
    """
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "glamor")
    key = digest([_SOURCE, _installation(), _sample_digest(sampler)])
    entry = root / digest(settings)[:16] / key[:16]
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # some file systems have no locks
            stack.enter_context(filelock.FileLock(entry.parent / ".lock"))
            for outdated in set(entry.parent.glob("*/")) - {entry}:
                shutil.rmtree(outdated)
        yield entry


def _installation() -> list[Any]:
    packages = {f"{each.name} {each.version}" for each in metadata.distributions()}
    return [sorted(packages), platform.python_version(), os.environ.get("MUJOCO_GL")]


def _sample_digest(sampler: TrajectorySampler) -> str:
    """A hash of one short episode. It tells apart what has no version, such as GL drivers."""
    episode = Episode(0, "goal cache", 0, stop_after=SAMPLE_STEPS)
    [rollout] = sampler.sample(RandomPolicy(sampler.spaces.n_actions), [episode])
    arrays = rollout.frames, *rollout.labels.values()
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()

"""Choosing where environments live, so that no instance disturbs another."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from weakref import WeakSet

from glamor.acting.env_pool import EnvPool, MakeEnv, Pool
from glamor.acting.interference import find_interference
from glamor.acting.subproc_env_pool import SubprocEnvPool
from glamor.console import say
from glamor.data.spaces import Spaces
from glamor.errors import RunFailed

MAX_PROCESSES = 8  # fixed, so that results do not depend on the machine

_idle: WeakSet["Isolation"] = WeakSet()


class Isolation:
    """A sampler's pool of environments, with a process for each if they disturb each other.

    A `trusted` environment is known to keep all of its state in the instance.
    """

    def __init__(
        self, make_env: MakeEnv, spaces: Spaces, workers: int, can_film: bool, trusted: bool
    ) -> None:
        self._make_env, self._spaces, self._workers = make_env, spaces, workers
        self._can_film, self._trusted = can_film, trusted
        self._is_isolated = False
        self._pool: Pool = (
            SubprocEnvPool(make_env, spaces, workers) if workers else EnvPool(make_env, spaces)
        )

    @cached_property
    def interference(self) -> str:
        """How instances in one process disturb each other, or an empty string. Tested once."""
        if self._trusted:
            return ""
        with self.pool() as pool:
            neighbours = (0, self._workers or 1)  # two slots of one process
            cause = find_interference(pool, neighbours, self._spaces, self._can_film)
        if not cause:
            return ""
        self._pool.close()
        apart = SubprocEnvPool(self._make_env, self._spaces, MAX_PROCESSES)
        if remaining := find_interference(apart, (0, 1), self._spaces, self._can_film):
            apart.close()
            raise RunFailed(
                "instances of the environment disturb each other even in separate processes "
                f"({remaining}); give each instance its own server, port or file"
            )
        self._pool, self._is_isolated = apart, True
        say(f"each instance of the environment gets its own process, because {cause}")
        return cause

    @contextmanager
    def pool(self) -> Iterator[Pool]:
        """The pool, for the length of one batch. Between batches it holds no state that matters.

        Other samplers' idle instances are closed first: one with other settings, such as a
        parent run's, may overwrite a global that these read.
        """
        _idle.discard(self)
        if self._takes_turns:
            close_idle_envs()
        try:
            yield self._pool
        finally:
            if self._takes_turns:
                _idle.add(self)

    def close(self) -> None:
        _idle.discard(self)
        self._pool.close()

    @property
    def _takes_turns(self) -> bool:
        """Whether other samplers may close it when idle. That also bounds isolated processes."""
        return self._is_isolated or not (self._trusted or self._workers)


def close_idle_envs() -> None:
    """Close all samplers' idle environments. Call it before making a user's environment."""
    for each in list(_idle):
        each.close()

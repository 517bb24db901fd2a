"""A pool of environments spread over worker processes. Run as a module, it is one worker."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

import cloudpickle

from glamor.acting.env_pool import EnvPool, MakeEnv, StepRequest, StepResult
from glamor.children import exit_after_parent, start_child
from glamor.data.spaces import Spaces
from glamor.errors import RunFailed

GRACE_SECONDS = 1.0  # for a worker to close its environments


class SubprocEnvPool:
    """Slot i lives in worker i mod `count`. A worker starts with its first request."""

    def __init__(self, make_env: MakeEnv, spaces: Spaces, count: int) -> None:
        self._setup = cloudpickle.dumps((make_env, spaces))
        self._count = count
        self._workers: dict[int, _Worker] = {}

    def play(self, requests: Mapping[int, StepRequest | None]) -> dict[int, StepResult]:
        shares: dict[int, dict[int, StepRequest | None]] = {}
        for slot, request in requests.items():
            if request or slot % self._count in self._workers:
                shares.setdefault(slot % self._count, {})[slot] = request
        try:
            for number in shares.keys() - self._workers.keys():
                self._workers[number] = _Worker(self._setup)
            for number, share in shares.items():
                self._workers[number].send(share)
            return {s: each for n in shares for s, each in self._workers[n].receive().items()}
        except BaseException:
            self.close()  # else the next call would read the answers to this one
            raise

    def close(self) -> None:
        workers, self._workers = self._workers.values(), {}
        for worker in workers:
            worker.ask_to_exit()
        for worker in workers:
            worker.wait()


class _Worker:
    def __init__(self, setup: bytes) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            descriptor = theirs.fileno()
            self._process = start_child(
                __name__, str(descriptor), pass_fds=[descriptor], env={"OMP_NUM_THREADS": "1"}
            )
        self._connection.send_bytes(setup)

    def send(self, requests: dict[int, StepRequest | None]) -> None:
        with suppress(OSError):  # `receive` reports a dead worker
            self._connection.send(requests)

    def receive(self) -> dict[int, StepResult]:
        try:
            answer: dict[int, StepResult] | RunFailed = self._connection.recv()
        except (EOFError, OSError):
            raise RunFailed(f"an environment worker died with exit code {self.wait()}") from None
        if isinstance(answer, RunFailed):
            raise answer
        return answer

    def ask_to_exit(self) -> None:
        self._connection.close()
        assert self._process.stdin is not None
        self._process.stdin.close()

    def wait(self) -> int:
        try:
            return self._process.wait(2 * GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()


def _serve(connection: Connection) -> None:
    exit_after_parent(GRACE_SECONDS)
    with suppress(EOFError, ConnectionError):
        pool = EnvPool(*connection.recv())
        try:
            while True:
                requests = connection.recv()
                try:
                    connection.send(pool.play(requests))
                except RunFailed as error:
                    connection.send(error)
        finally:
            pool.close()


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))

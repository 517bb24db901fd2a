"""A stage spread over worker processes. Run as a module, it is one worker."""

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
    """Slot i lives in worker i mod `count`. Workers start with the first order."""

    def __init__(self, make_env: MakeEnv, spaces: Spaces, count: int) -> None:
        self._setup = cloudpickle.dumps((make_env, spaces))
        self._count = count
        self._workers: list[_Worker] = []

    def play(self, orders: Mapping[int, StepRequest]) -> dict[int, StepResult]:
        try:
            while len(self._workers) < self._count:
                self._workers.append(_Worker(self._setup))
            for number, worker in enumerate(self._workers):
                worker.send({s: order for s, order in orders.items() if s % self._count == number})
            return {s: each for worker in self._workers for s, each in worker.receive().items()}
        except BaseException:
            self.close()  # else the next call would read the answers to this one
            raise

    def close(self) -> None:
        workers, self._workers = self._workers, []
        for worker in workers:
            worker.dismiss()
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

    def send(self, orders: dict[int, StepRequest]) -> None:
        with suppress(OSError):  # `receive` reports a dead worker
            self._connection.send(orders)

    def receive(self) -> dict[int, StepResult]:
        try:
            answer: dict[int, StepResult] | RunFailed = self._connection.recv()
        except (EOFError, OSError):
            raise RunFailed(f"an environment worker died with exit code {self.wait()}") from None
        if isinstance(answer, RunFailed):
            raise answer
        return answer

    def dismiss(self) -> None:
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
        stage = EnvPool(*connection.recv())
        try:
            while True:
                orders = connection.recv()
                try:
                    connection.send(stage.play(orders))
                except RunFailed as error:
                    connection.send(error)
        finally:
            stage.close()


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))

"""One job in a child process, the same under every executor. Run as a module, it is that child."""

import fcntl
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import cloudpickle

from glamor.children import start_child
from glamor.errors import BadInput, RunFailed, describe
from glamor.jobs.executor import Job, JobResult
from glamor.stopping import STOP_SIGNALS, Stopped, interruptible, stop_on_signals

GRACE_SECONDS = 60.0  # for a job to save
_THREAD_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class JobProcess:
    """It stops when this process dies."""

    def __init__(self, job: Job, gpus: Sequence[str]) -> None:
        job.log.parent.mkdir(parents=True, exist_ok=True)
        env = {
            **dict.fromkeys(_THREAD_POOLS, str(job.needs.cpus)),
            "CUDA_VISIBLE_DEVICES": ",".join(gpus),
            "PYTHONUNBUFFERED": "1",
            **job.variables,
        }
        self._answer = tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryFile() as call:
            cloudpickle.dump(job.call, call)
            call.seek(0)
            descriptors = [call.fileno(), self._answer.fileno()]
            args = map(str, [job.log, job.directory, *descriptors])
            self._process = start_child(__name__, *args, pass_fds=descriptors, env=env)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def ask_to_stop(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()

    def outcome(self) -> JobResult:
        """Call it once, when the job has ended or was asked to stop."""
        code = self._process.wait()
        with self._process, self._answer, suppress(EOFError, pickle.UnpicklingError):
            self._answer.seek(0)
            outcome: JobResult = pickle.load(self._answer)
            return outcome
        if code == -signal.SIGKILL:
            return JobResult(failure="killed by SIGKILL, perhaps out of memory", interrupted=True)
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return JobResult(failure=f"its process died: {cause}")


def is_running(log: Path) -> bool:
    """Whether a job writes to `log`, whoever started it and on whichever node."""
    try:
        with log.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _stop_after_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def _attempt(log: BinaryIO, directory: str, call: BinaryIO) -> JobResult:
    try:
        with interruptible():
            # An earlier try whose node or parent died may still be saving.
            fcntl.flock(log, fcntl.LOCK_EX)
        os.chdir(directory)
        return JobResult(pickle.load(call)())
    except (Stopped, BadInput, RunFailed, OSError) as error:
        print(*getattr(error, "__notes__", []), f"glamor: {error}", sep="\n")
        return JobResult(
            failure=" ".join(str(error).split()), interrupted=isinstance(error, Stopped)
        )
    except Exception as error:
        traceback.print_exc()
        return JobResult(failure=describe(error, place=True))


def _serve(log: Path, directory: str, call: BinaryIO, answer: BinaryIO) -> None:
    threading.Thread(target=_stop_after_parent, daemon=True).start()
    with log.open("ab") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    # Opened anew for the lock, which the job's own children must not inherit.
    with log.open("ab") as turn, answer, stop_on_signals():
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        outcome = _attempt(turn, directory, call)
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        answer.write(cloudpickle.dumps(outcome))


if __name__ == "__main__":
    call, answer = os.fdopen(int(sys.argv[3]), "rb"), os.fdopen(int(sys.argv[4]), "wb")
    _serve(Path(sys.argv[1]), sys.argv[2], call, answer)

"""One job in a child process, the same under every executor. Run as a module, it is that child."""

import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

import cloudpickle

from glamor.children import exit_after_parent, start_child, wait_for_parent
from glamor.errors import BadInput, RunFailed, describe, failure_text
from glamor.jobs.executor import POLL_SECONDS, Job, JobResult
from glamor.runs.file_locks import is_locked, locked
from glamor.stopping import STOP_SIGNALS, Stopped, interruptible, signals_received, stop_on_signals

GRACE_SECONDS = 60.0  # for a job to save
_THREAD_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class JobProcess:
    """A running job's process, which stops when this process dies."""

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
            self.child = start_child(__name__, *args, pass_fds=descriptors, env=env)

    def has_ended(self) -> bool:
        return self.child.poll() is not None

    def result(self) -> JobResult:
        """Collect the result of a job that has ended. Call it once."""
        code = self.child.wait()
        with self.child, self._answer, suppress(EOFError, pickle.UnpicklingError):
            self._answer.seek(0)
            result: JobResult = pickle.load(self._answer)
            return result
        if code == -signal.SIGKILL:
            return JobResult(failure="killed by SIGKILL, perhaps out of memory", interrupted=True)
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return JobResult(failure=f"its process died: {cause}")


def stop_jobs(processes: Sequence[JobProcess]) -> None:
    """Ask the jobs to stop, wait while they save, and kill those that take too long."""
    for process in processes:
        assert process.child.stdin is not None
        process.child.stdin.close()
    deadline, forwarded = time.monotonic() + GRACE_SECONDS, 0
    while left := [process for process in processes if not process.has_ended()]:
        received = signals_received()
        for process in left:
            if time.monotonic() > deadline:
                process.child.kill()
            elif received > forwarded:  # a repeated signal ends a job that is stuck
                process.child.terminate()
        forwarded = received
        time.sleep(POLL_SECONDS)


def is_running(log: Path) -> bool:
    """Whether a job writes to `log`, whoever started it and on whichever node."""
    return is_locked(log)


def _stop_when_dismissed() -> None:
    wait_for_parent()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _attempt(log: Path, directory: str, call: BinaryIO, locks: ExitStack) -> JobResult:
    try:
        with interruptible():
            # An earlier try whose node or parent died may still be saving.
            locks.enter_context(locked(log, wait=True))
        os.chdir(directory)
        return JobResult(pickle.load(call)())
    except (Stopped, BadInput, RunFailed, OSError) as error:
        print(failure_text(error))
        # SIGINT comes from a person, such as by W&B's Stop button, so the job is not tried again.
        interrupted = isinstance(error, Stopped) and error.exit_code != 128 + signal.SIGINT
        return JobResult(failure=" ".join(str(error).split()), interrupted=interrupted)
    except Exception as error:
        traceback.print_exc()
        return JobResult(failure=describe(error, place=True))


def _pickled(result: JobResult) -> bytes:
    try:
        return bytes(cloudpickle.dumps(result))
    except Exception as error:
        return pickle.dumps(JobResult(failure=f"its value cannot be pickled ({describe(error)})"))


def _serve(log: Path, directory: str, call: BinaryIO, answer: BinaryIO) -> None:
    exit_after_parent(GRACE_SECONDS, _stop_when_dismissed)
    with log.open("ab") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    with ExitStack() as locks, answer, stop_on_signals():
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        result = _attempt(log, directory, call, locks)
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        answer.write(_pickled(result))


if __name__ == "__main__":
    call, answer = os.fdopen(int(sys.argv[3]), "rb"), os.fdopen(int(sys.argv[4]), "wb")
    _serve(Path(sys.argv[1]), sys.argv[2], call, answer)

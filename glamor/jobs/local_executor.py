"""Jobs on this machine, as many at once as its cores, GPUs and memory hold."""

import math
from collections.abc import Sequence

from glamor.errors import BadInput
from glamor.jobs.executor import Job, JobResult, Resources
from glamor.jobs.hardware import free_memory, usable_cores, usable_gpus
from glamor.jobs.job_process import JobProcess, stop_jobs


class LocalExecutor:
    """Runs jobs on this machine, by default with all the cores, GPUs and memory it may use.

    `gpus` are names as in CUDA_VISIBLE_DEVICES, and `memory` is in bytes.
    """

    def __init__(
        self, cores: int | None = None, gpus: Sequence[str] | None = None, memory: int | None = None
    ) -> None:
        self._gpus = usable_gpus() if gpus is None else [str(each) for each in gpus]
        self._room = Resources(
            usable_cores() if cores is None else cores,
            len(self._gpus),
            free_memory() if memory is None else memory,
        )
        self._running: dict[Job, tuple[JobProcess, list[int]]] = {}

    def has_gpus(self) -> bool:
        return bool(self._gpus)

    def check(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            if not job.needs.fit_in(self._room):
                raise BadInput(
                    f"a run needs {job.needs} and this machine offers {self._room}; "
                    "ask for less with --cpus, --gpus or --memory"
                )

    def start(self, job: Job) -> bool:
        needs = [each.needs for each in (*self._running, job)]
        together = Resources(sum(n.cpus for n in needs), 0, sum(n.memory for n in needs))
        gpus = self._gpus_for(job.needs.gpus)
        if gpus is None or not together.fit_in(self._room):
            return False
        self._running[job] = JobProcess(job, [self._gpus[each] for each in gpus]), gpus
        return True

    def _gpus_for(self, wanted: float) -> list[int] | None:
        """The indices of the least used GPUs, or None if they have no room."""
        used = dict.fromkeys(range(len(self._gpus)), 0.0)
        for job, (_, gpus) in self._running.items():
            for gpu in gpus:
                used[gpu] += min(job.needs.gpus, 1)
        chosen = sorted(used, key=used.__getitem__)[: math.ceil(wanted)]
        return chosen if all(used[gpu] + min(wanted, 1) < 1 + 1e-9 for gpu in chosen) else None

    def ended(self) -> dict[Job, JobResult]:
        jobs = [job for job, (process, _) in self._running.items() if process.has_ended()]
        return {job: self._running.pop(job)[0].result() for job in jobs}

    def stop(self) -> None:
        processes, self._running = [process for process, _ in self._running.values()], {}
        stop_jobs(processes)
        for process in processes:
            process.result()

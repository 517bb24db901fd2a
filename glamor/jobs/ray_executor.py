"""Jobs on a Ray cluster whose nodes share a file system. One that is cut off starts again."""

import signal
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from glamor.errors import BadInput
from glamor.jobs.executor import POLL_SECONDS, Job, JobResult, Resources
from glamor.jobs.job_process import GRACE_SECONDS, JobProcess, is_running
from glamor.stopping import interruptible

TRIES = 4
CHECK_SECONDS = 60.0  # for a node to start a worker and look at the folders
NODE_POLL_SECONDS = 2.0
_SHARE = "put --out and the current folder on a file system that all nodes mount at the same path"


class Node(NamedTuple):
    id: str
    host: str


class RayExecutor:
    """Use it inside `ray_connection.connected`."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._tasks: dict[ray.ObjectRef[JobResult], Job] = {}
        self._tries: Counter[Job] = Counter()
        self._nodes_seen_at = time.monotonic()

    def has_gpus(self) -> bool:
        return any(room.gpus for room in _nodes().values())

    def check(self, jobs: Sequence[Job]) -> None:
        nodes = _nodes()
        for job in jobs:
            if refusal := _refusal(job, nodes):
                raise BadInput(refusal)
        used = [node for node in nodes if any(job.needs.fit_in(nodes[node]) for job in jobs)]
        for logs, directory in {(job.log.parent, job.directory) for job in jobs}:
            logs.mkdir(parents=True, exist_ok=True)
            # A new file, since a node may well have a folder of its own by the same name.
            with tempfile.NamedTemporaryFile(dir=logs, prefix=".") as token:
                _check_shared(used, Path(token.name), directory)

    def start(self, job: Job) -> bool:
        job.log.parent.mkdir(parents=True, exist_ok=True)
        job.log.touch()
        needs = job.needs
        # Ray's own retries would miss a job that is killed while its worker lives.
        task = ray.remote(_run).options(
            num_cpus=needs.cpus, num_gpus=needs.gpus, memory=needs.memory, max_retries=0
        )
        self._tasks[task.remote(job)] = job
        self._tries[job] += 1
        return True

    def ended(self) -> dict[Job, JobResult]:
        outcomes = self._stranded()
        for task in self._ready():
            job, outcome = self._tasks.pop(task), _outcome(task)
            if outcome.interrupted and self._tries[job] < TRIES:
                self._say(f"{job.log.stem} starts again: {outcome.failure}")
                self.start(job)
            else:
                outcomes[job] = outcome
        return outcomes

    def _ready(self) -> "list[ray.ObjectRef[JobResult]]":
        tasks = list(self._tasks)
        return ray.wait(tasks, num_returns=len(tasks), timeout=0)[0] if tasks else []

    def _stranded(self) -> dict[Job, JobResult]:
        """Jobs that no living node can hold, which Ray would keep waiting for ever."""
        if time.monotonic() - self._nodes_seen_at < NODE_POLL_SECONDS:
            return {}
        nodes, self._nodes_seen_at, outcomes = _nodes(), time.monotonic(), {}
        for task, job in list(self._tasks.items()):
            if refusal := _refusal(job, nodes):
                ray.cancel(task)
                outcomes[self._tasks.pop(task)] = JobResult(failure=refusal)
        return outcomes

    def stop(self) -> None:
        tasks, self._tasks = self._tasks, {}
        for task in reversed(tasks):  # those that wait go first, or they would take the room
            ray.cancel(task)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(is_running(job.log) for job in tasks.values()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def _nodes() -> dict[Node, Resources]:
    return {
        Node(node["NodeID"], node["NodeManagerHostname"]): Resources(
            int(offer.get("CPU", 0)), offer.get("GPU", 0), int(offer.get("memory", 0))
        )
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"] and (offer := node["Resources"])
    }


def _refusal(job: Job, nodes: dict[Node, Resources]) -> str:
    if any(job.needs.fit_in(room) for room in nodes.values()):
        return ""
    offers = "; ".join(dict.fromkeys(map(str, nodes.values())))
    return (
        f"a run needs {job.needs} and no node offers that ({offers}); "
        "add such a node, or ask for less with --cpus, --gpus or --memory"
    )


def _check_shared(nodes: Sequence[Node], token: Path, directory: Path) -> None:
    look = ray.remote(_look)
    tasks = {
        node: look.options(
            num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False)
        ).remote(token, directory)
        for node in nodes
    }
    deadline = time.monotonic() + CHECK_SECONDS
    for node, task in tasks.items():
        while not ray.wait([task], timeout=0)[0]:
            if time.monotonic() > deadline:
                raise BadInput(f"node {node.host} does not answer; see `ray status`")
            with interruptible():
                time.sleep(POLL_SECONDS)
        # A node that has just died is no reason to refuse.
        if (outcome := _outcome(task)).failure and not outcome.interrupted:
            raise BadInput(outcome.failure)


def _outcome(task: "ray.ObjectRef[JobResult]") -> JobResult:
    try:
        return ray.get(task)
    except RayTaskError as error:
        # Where a node cannot import the task, the cause is a whole traceback.
        cause = str(error.cause).strip().rpartition("\n")[2]
        return JobResult(
            failure=f"a node cannot run glamor ({cause}); install it there as it is here"
        )
    except RayError as error:
        return JobResult(failure=f"Ray lost it ({type(error).__name__})", interrupted=True)


def _look(file: Path, directory: Path) -> JobResult:
    """On a node: whether it sees what the driver does."""
    for path, shown in ((file, file.parent), (directory, directory)):
        if not path.exists():
            node = socket.gethostname()
            return JobResult(failure=f"node {node} does not share {shown}; {_SHARE}")
    return JobResult()


def _run(job: Job) -> JobResult:
    """On a node, which may have joined since the check."""
    if (seen := _look(job.log, job.directory)).failure:
        return seen
    # A node that a script started in the background ignores SIGINT, and with it `ray.cancel`.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = JobProcess(job, [str(each) for each in ray.get_gpu_ids()])
    try:
        while not process.has_ended():
            time.sleep(POLL_SECONDS)
    finally:  # `ray.cancel` raises KeyboardInterrupt here
        process.ask_to_stop()
        outcome = process.outcome()
    return outcome

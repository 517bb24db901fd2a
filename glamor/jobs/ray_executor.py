"""Jobs on a Ray cluster whose nodes share a file system. An interrupted job starts again.

No cluster is ever started here.
"""

import importlib.util
import logging
import signal
import socket
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from glamor.console import say
from glamor.errors import BadInput, describe
from glamor.jobs.executor import POLL_SECONDS, Job, JobResult, Resources
from glamor.jobs.job_process import GRACE_SECONDS, JobProcess, is_running, stop_jobs
from glamor.runs.file_locks import supports_flock
from glamor.stopping import interruptible

if importlib.util.find_spec("ray"):  # Ray is optional, and connecting says how to install it
    import ray
    from ray.exceptions import RayError, RayTaskError
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

TRIES = 4
PORT_SECONDS, JOIN_SECONDS = 5.0, 30.0
CHECK_SECONDS = 60.0  # for a node to start a worker and look at the folders
NODE_POLL_SECONDS = 2.0
_FIX = "run this on a node of a started cluster, with the address that `ray start` printed"
_SHARE = "put --out and the current folder on a file system that all nodes mount at the same path"
_LOCKS = "nodes need it to lock runs, so use another file system, or run without a cluster"


class Node(NamedTuple):
    id: str
    host: str


class RayExecutor:
    """Runs jobs on the Ray cluster at `address`: HOST:PORT or "auto". Use it in a `with` block."""

    def __init__(self, address: str = "auto") -> None:
        self._address = address
        self._is_connected = self._owns_connection = False
        self._tasks: dict[ray.ObjectRef[JobResult], Job] = {}
        self._tries: Counter[Job] = Counter()
        self._nodes_seen_at = time.monotonic()

    def __enter__(self) -> Self:
        if importlib.util.find_spec("ray") is None:
            fix = "run `pip install -e '.[cluster]'` in glamor's folder"
            raise BadInput(f"a cluster needs Ray; {fix}")
        if self._address != "auto":
            _check_port(self._address)
        self._owns_connection = not ray.is_initialized()  # the caller's own is theirs to close
        if self._owns_connection:
            _join(self._address)
        self._is_connected = True
        return self

    def __exit__(self, *_: object) -> None:
        self._is_connected = False
        if self._owns_connection:
            ray.shutdown()

    def _require_connection(self) -> None:
        """Refuse to work unconnected, since Ray would silently start a cluster of its own."""
        if not self._is_connected:
            raise BadInput("the executor is not connected; use `with RayExecutor() as executor:`")

    def has_gpus(self) -> bool:
        self._require_connection()
        return any(room.gpus for room in _nodes().values())

    def check(self, jobs: Sequence[Job]) -> None:
        self._require_connection()
        nodes = _nodes()
        for job in jobs:
            if refusal := _refusal(job, nodes):
                raise BadInput(refusal)
        used = [node for node in nodes if any(job.needs.fit_in(nodes[node]) for job in jobs)]
        for logs, directory in {(job.log.parent, job.directory) for job in jobs}:
            logs.mkdir(parents=True, exist_ok=True)
            # A new file, since a node may well have a folder of its own by the same name.
            with tempfile.NamedTemporaryFile(dir=logs, prefix=".") as token:
                if not supports_flock(Path(token.name).parent):
                    raise BadInput(f"the file system of {logs} has no flock; {_LOCKS}")
                _check_shared(used, Path(token.name), directory)

    def start(self, job: Job) -> bool:
        self._require_connection()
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
        results = self._stranded()
        tasks = list(self._tasks)
        for task in ray.wait(tasks, num_returns=len(tasks), timeout=0)[0] if tasks else []:
            job, result = self._tasks.pop(task), _result(task)
            if result.interrupted and self._tries[job] < TRIES:
                say(f"{job.log.stem} starts again: {result.failure}")
                self.start(job)
            else:
                results[job] = result
        return results

    def _stranded(self) -> dict[Job, JobResult]:
        """Fail the jobs that no living node can hold, which Ray would keep waiting for ever."""
        if time.monotonic() - self._nodes_seen_at < NODE_POLL_SECONDS:
            return {}
        nodes, self._nodes_seen_at, results = _nodes(), time.monotonic(), {}
        for task, job in list(self._tasks.items()):
            if refusal := _refusal(job, nodes):
                ray.cancel(task)
                results[self._tasks.pop(task)] = JobResult(failure=refusal)
        return results

    def stop(self) -> None:
        tasks, self._tasks = self._tasks, {}
        for task in reversed(tasks):  # those that wait go first, or they would take the room
            ray.cancel(task)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(is_running(job.log) for job in tasks.values()) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)


def _check_port(address: str) -> None:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16) or "/" in host:
        raise BadInput(f"--cluster is {address!r}; give auto, or the head node as HOST:PORT")
    try:
        with interruptible():
            socket.create_connection((host.strip("[]"), int(port)), PORT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise BadInput(f"no Ray cluster answers at {address} ({error}); {_FIX}") from None


def _join(address: str) -> None:
    """Connect in a thread, since Ray tries for many minutes and has no time limit to set."""
    errors: list[str] = []

    def join() -> None:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:
            errors.append(describe(error))

    handler = signal.getsignal(signal.SIGTERM)
    thread = threading.Thread(target=join, daemon=True)
    thread.start()
    deadline = time.monotonic() + JOIN_SECONDS
    with interruptible():
        while thread.is_alive() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
    if thread.is_alive() or errors:
        cause = errors[0] if errors else f"no answer in {JOIN_SECONDS:.0f} s"
        raise BadInput(f"cannot join the Ray cluster at {address} ({cause}); {_FIX}")
    signal.signal(signal.SIGTERM, handler)  # Ray's would exit without letting the jobs save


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
    check = ray.remote(_check_paths)
    tasks = {
        node: check.options(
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
        if (result := _result(task)).failure and not result.interrupted:
            raise BadInput(result.failure)


def _result(task: "ray.ObjectRef[JobResult]") -> JobResult:
    try:
        return ray.get(task)
    except RayTaskError as error:
        # Where a node cannot import the task, the cause is a full traceback.
        cause = str(error.cause).strip().rpartition("\n")[2]
        return JobResult(
            failure=f"a node cannot run glamor ({cause}); install it there as it is here"
        )
    except RayError as error:
        return JobResult(failure=f"Ray lost it ({type(error).__name__})", interrupted=True)


def _check_paths(file: Path, directory: Path) -> JobResult:
    """Check that this node sees the driver's file and directory."""
    for path, shown in ((file, file.parent), (directory, directory)):
        if not path.exists():
            node = socket.gethostname()
            return JobResult(failure=f"node {node} does not share {shown}; {_SHARE}")
    return JobResult()


def _run(job: Job) -> JobResult:
    """Run a job on this node, which may have joined since the folders were checked."""
    if (seen := _check_paths(job.log, job.directory)).failure:
        return seen
    # A node that a script started in the background ignores SIGINT, and with it `ray.cancel`.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = JobProcess(job, [str(each) for each in ray.get_gpu_ids()])
    try:
        while not process.has_ended():
            time.sleep(POLL_SECONDS)
    finally:  # `ray.cancel` raises KeyboardInterrupt here
        stop_jobs([process])
        result = process.result()
    return result

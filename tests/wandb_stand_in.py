"""A loopback server that the real wandb client takes for W&B, and a reader of offline runs.

with StandIn() as server:
    subprocess.run([...], env={**os.environ, **safe_environment(tmp_path, server)})
    server.run(run_id).rows
"""

import gzip
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote, unquote

NOBODY = "http://127.0.0.1:1"
ENTITY = "tester"
FILES_PER_PAGE = 3


@dataclass
class Artifact:
    name: str
    type: str
    aliases: list[str]
    client_id: str  # how a row names it
    files: dict[str, bytes] = field(default_factory=dict)
    is_committed: bool = False


@dataclass
class Copy:
    """What W&B holds of one run."""

    name: str = ""
    project: str = ""
    entity: str = ENTITY
    group: str = ""
    job_type: str = ""
    sweep: str = ""
    rows: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    x_axis: dict[str, str] = field(default_factory=dict)  # from a metric's name or pattern
    summary: dict[str, Any] = field(default_factory=dict)
    artifacts: list[Artifact] = field(default_factory=list)
    exit_code: int | None = None
    is_stopped: bool = False  # by the Stop button
    stale_counts: list[int] = field(default_factory=list)  # the next answers to "how many rows?"
    raw_config: str = "{}"


def safe_environment(scratch: Path, server: "StandIn | None" = None) -> dict[str, str]:
    """Variables that keep wandb on this machine: logged in to `server`, or else logged out."""
    return {
        "WANDB_BASE_URL": server.url if server else NOBODY,
        "WANDB_API_KEY": "0" * 40 if server else "",
        "WANDB_IDENTITY_TOKEN_FILE": "",
        "WANDB_MODE": "online",
        "NETRC": str(scratch / "netrc"),
        "WANDB_CONFIG_DIR": str(scratch / "wandb-config"),
        "WANDB_DATA_DIR": str(scratch / "wandb-data"),
        "WANDB_ERROR_REPORTING": "false",  # wandb's OpenTelemetry as well
        "WANDB_X_STATS_COREWEAVE_METADATA_BASE_URL": NOBODY,
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def read_offline(run_folder: Path) -> Copy:
    """The one offline copy in a run folder."""
    [log] = run_folder.glob("wandb/offline-run-*/*.wandb")
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", str(log)]
    with tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, **safe_environment(Path(scratch)), "WANDB_CACHE_DIR": scratch}
        lines = subprocess.run(command, env=env, capture_output=True, check=True).stdout
    files = log.parent / "files"
    copy = Copy()
    copy.files = {
        str(path.relative_to(files)): path.read_bytes()
        for path in files.rglob("*")
        if path.is_file()
    }
    for record in map(json.loads, lines.splitlines()):
        match record:
            case {"type": "run", "run": run}:
                copy.name, copy.project = run["display_name"], run["project"]
                copy.group, copy.job_type = run.get("run_group", ""), run["job_type"]
                copy.config = run["config"]["update"]
                del copy.config["_wandb"]
            case {"type": "metric", "metric": {"step_metric": axis} as metric}:
                copy.x_axis[metric.get("name") or metric["glob_name"]] = axis
            case {"type": "history", "history": {"item": item}}:
                copy.rows.append(_as_on_server(item))
            case {"type": "summary", "summary": {"update": update}}:
                copy.summary |= update
            case {"type": "artifact", "artifact": made}:
                entries = made["manifest"]["contents"]
                content = {each["path"]: Path(each["local_path"]).read_bytes() for each in entries}
                names = (made[key] for key in ("name", "type", "aliases", "client_id"))
                copy.artifacts.append(Artifact(*names, content, is_committed=True))
            case {"type": "exit", "exit": {"exit_code": code}}:
                copy.exit_code = code
    return copy


def _as_on_server(item: dict[str, Any]) -> dict[str, Any]:
    """Undo the printing of a row, which spreads a video over dotted keys and quotes NaN."""
    row = {key: math.nan if value == "NaN" else value for key, value in item.items()}
    for video in [key.removesuffix("._type") for key in item if key.endswith("._type")]:
        parts = [key for key in item if key.startswith(f"{video}.")]
        row[video] = {key.removeprefix(f"{video}."): row.pop(key) for key in parts}
    return row


class StandIn(ThreadingHTTPServer):
    """Set `fault` to "down" (503), "silent", "wrong key" (401) or "no files" (403 on uploads).

    `runs` is keyed by "entity/project/id", and the id of a deleted run is refused with 409.
    The next `rate_limited[operation]` requests of each kind are refused with 429.
    Rows are written at the offset that the client names, and files are listed in short pages.
    An artifact that is sent twice shows twice, but a file's content is asked for only once.
    An agent is handed `trials`, the parameters by run id, and runs `sweep_config` on each.
    It is told to stop a running trial once `trial_stops(run_id)` is true.
    """

    request_queue_size = 256  # wandb uploads many files at once

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs: dict[str, Copy] = {}
        self.deleted: set[str] = set()
        self.rate_limited: Counter[str] = Counter()  # by GraphQL operation, "file_stream" or "PUT"
        self.uploads: list[str] = []
        self.fault: Literal["down", "silent", "wrong key", "no files"] | None = None
        self.closing = threading.Event()
        self.projects: set[tuple[str, str]] = set()
        self.views: list[dict[str, Any]] = []
        self.sweep_config = ""
        self.trials: dict[str, dict[str, Any]] = {}
        self.blobs: dict[str, bytes] = {}  # artifacts' files, by digest
        self.trial_stops: Callable[[str], bool] = lambda run_id: False
        self._artifacts: list[Artifact] = []  # an id is a place in this list
        self._digests: dict[int, dict[str, str]] = defaultdict(dict)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def run(self, run_id: str) -> Copy:
        """The run of that id, which must be in exactly one project."""
        [run] = [run for path, run in list(self.runs.items()) if path.endswith(f"/{run_id}")]
        return run

    def delete(self, path: str) -> None:
        self.deleted.add(path)
        del self.runs[path]

    def answer(self, operation: str, given: dict[str, Any]) -> dict[str, Any]:
        run_id = given.get("name") or given.get("run") or given.get("runId")
        entity = given.get("entity") or given.get("entityName") or ENTITY
        path = f"{entity}/{given.get('project') or given.get('projectName')}/{run_id}"
        match operation:
            case "UpsertBucket":
                path = given.get("id") or path
                if path in self.deleted:
                    why = "was previously created and deleted; try a new run id"
                    raise _Refusal(409, f"run {run_id} {why}")
                self._update(path, given)
                bucket = self._describe(path, may_lag=True)  # the client's offset comes from here
                return {"upsertBucket": {"bucket": bucket, "inserted": False}}
            case "RunResumeStatus":
                return {"model": {"bucket": self._describe(path, may_lag=True)}}
            case "Run":
                return {"project": {"run": self._describe(path, may_lag=True)}}
            case "RunFiles":
                return {"project": {"run": self._describe(path, given.get("fileCursor"))}}
            case "RunStoppedStatus":
                return {"project": {"run": self._describe(path)}}
            case "CreateRunFiles":
                files = [
                    {"name": name, "uploadUrl": f"{self.url}/{quote(f'{path}/{name}')}"}
                    for name in given["files"]
                ]
                return {"createRunFiles": {"runID": path, "uploadHeaders": [], "files": files}}
        viewer = {"id": "1", "entity": ENTITY, "username": ENTITY}
        return (
            self._about_artifacts(operation, given.get("input", given))
            or self._about_views(operation, given.get("input", given))
            or self._about_sweeps(operation, given)
            or {"viewer": viewer, "serverInfo": {"features": []}}
        )

    def _about_artifacts(self, operation: str, given: dict[str, Any]) -> dict[str, Any] | None:
        match operation:
            case "ArtifactType" | "FetchArtifactDigestAlgorithm":
                return {"project": None}
            case "CreateArtifact":
                aliases = [each["alias"] for each in given["aliases"]]
                name, kind = given["artifactCollectionName"], given["artifactTypeName"]
                self._artifacts.append(Artifact(name, kind, aliases, given["clientID"]))
                path = "{entityName}/{projectName}/{runName}".format(**given)
                self.runs[path].artifacts.append(self._artifacts[-1])
                made = {"id": str(len(self._artifacts) - 1), "state": "PENDING"}
                return {"createArtifact": {"artifact": {**made, "artifactSequence": {}}}}
            case "CreateArtifactManifest" | "UpdateArtifactManifest":
                file = {"id": "0", "uploadUrl": f"{self.url}/blobs/manifest", "uploadHeaders": []}
                manifest = {"artifactManifest": {"id": "0", "file": file}}
                return {"createArtifactManifest": manifest, "updateArtifactManifest": manifest}
            case "CreateArtifactFiles":
                edges = []
                for file in given["artifactFiles"]:
                    digest = file["md5"]
                    self._digests[int(file["artifactID"])][file["name"]] = digest
                    url = None if digest in self.blobs else f"{self.url}/blobs/{quote(digest)}"
                    edges.append({"node": {"uploadUrl": url, "artifact": {"id": "0"}}})
                return {"createArtifactFiles": {"files": {"edges": edges}}}
            case "CommitArtifact":
                number = int(given["artifactID"])
                artifact, digests = self._artifacts[number], self._digests[number]
                artifact.files = {name: self.blobs[digest] for name, digest in digests.items()}
                artifact.is_committed = True
                return {"commitArtifact": {"artifact": {"id": str(number), "digest": ""}}}
            case "ArtifactByID":
                return {"artifact": self._describe_artifact(int(given["id"]))}
            case "ArtifactMembershipByName":
                name, alias = given["name"].split(":")
                found, project = None, "{entity}/{project}/".format(**given)
                runs = [run for path, run in list(self.runs.items()) if path.startswith(project)]
                for each in [each for run in runs for each in run.artifacts]:
                    if each.is_committed and each.name == name and alias in each.aliases:
                        artifact = self._describe_artifact(self._artifacts.index(each))
                        collection = artifact["artifactSequence"]
                        found = {**artifact, "artifact": artifact, "artifactCollection": collection}
                return {"project": {"artifactCollectionMembership": found}}
        return None

    def _describe_artifact(self, number: int) -> dict[str, Any]:
        artifact = self._artifacts[number]
        project = {"id": "0", "internalId": "0", "name": "glamor", "entity": {"name": ENTITY}}
        return {
            **dict.fromkeys(("description", "metadata", "historyStep", "commitHash", "updatedAt")),
            **dict.fromkeys(("versionIndex", "ttlDurationSeconds", "size", "fileCount"), 0),
            "id": str(number),
            "artifactSequence": {
                "__typename": "ArtifactSequence",
                "name": artifact.name,
                "project": project,
            },
            "artifactType": {"name": artifact.type},
            "ttlIsInherited": False,
            "tags": [],
            "aliases": [],
            "state": "COMMITTED",
            "digest": "",
            "createdAt": "2000-01-01T00:00:00",
        }

    def _about_views(self, operation: str, given: dict[str, Any]) -> dict[str, Any] | None:
        match operation:
            case "CreateProject":
                self.projects.add((given["entityName"], given["name"]))
                return {"upsertModel": {}}
            case "View":
                if (given["entityName"], given["name"]) not in self.projects:
                    return {"project": None}
                edges = [{"node": each} for each in self.views if each["name"] == given["viewName"]]
                return {"project": {"allViews": {"edges": edges}}}
            case "UpsertView2":
                if not given.get("id"):
                    given["id"] = str(len(self.views))
                    self.views.append({})
                self.views[int(given["id"])] = given
                return {"upsertView": {"view": given}}
        return None

    def _about_sweeps(self, operation: str, given: dict[str, Any]) -> dict[str, Any] | None:
        match operation:
            case "SweepWithRuns":
                return {"project": {"sweep": {"config": self.sweep_config, "runs": {"edges": []}}}}
            case "CreateAgent":
                return {"createAgent": {"agent": {"id": "0"}}}
            case "Heartbeat":
                running = json.loads(given["runState"])
                stopping = filter(self.trial_stops, running)
                commands = [{"type": "stop", "run_id": run_id} for run_id in stopping]
                for run_id in [] if running else list(self.trials)[:1]:
                    args = {key: {"value": each} for key, each in self.trials.pop(run_id).items()}
                    commands.append({"type": "run", "run_id": run_id, "program": "", "args": args})
                return {"agentHeartbeat": {"commands": json.dumps(commands)}}
        return None

    def _update(self, path: str, given: dict[str, Any]) -> None:
        entity, project, _ = path.split("/")
        run = self.runs.setdefault(path, Copy(entity=entity, project=project))
        run.name = given.get("displayName") or run.name
        run.group = given.get("groupName") or run.group
        run.job_type = given.get("jobType") or run.job_type
        run.sweep = given.get("sweep") or run.sweep
        if given.get("config"):
            run.raw_config = given["config"]
            run.config = {key: item["value"] for key, item in json.loads(given["config"]).items()}
            # Protobuf field numbers: 1 is a name, 2 a pattern, 5 the x axis's place in the list.
            metrics = run.config.pop("_wandb", {}).get("m", [])
            run.x_axis = {
                metric.get("1") or metric["2"]: metrics[metric["5"] - 1]["1"]
                for metric in metrics
                if "5" in metric
            }

    def _describe(
        self, path: str, cursor: str | None = None, may_lag: bool = False
    ) -> dict[str, Any] | None:
        if (run := self.runs.get(path)) is None:
            return None
        rows = run.rows[: run.stale_counts.pop(0) if may_lag and run.stale_counts else None]
        start = int(cursor or 0)
        end = start + FILES_PER_PAGE
        files = [
            {"node": {"name": name, "sizeBytes": len(content)}, "cursor": str(number)}
            for number, (name, content) in enumerate(list(run.files.items()), 1)
        ]
        return {
            "id": path,
            "name": path.split("/")[2],
            "stopped": run.is_stopped,
            "displayName": run.name,
            "state": "running",
            "project": {"name": run.project, "entity": {"name": run.entity}},
            "config": run.raw_config,
            "wandbConfig": '{"t": {}}',
            "summaryMetrics": json.dumps(run.summary),
            "historyLineCount": len(rows),
            "historyTail": json.dumps([json.dumps(row) for row in rows[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "fileCount": len(files),
            "files": {
                "edges": files[start:end],
                "pageInfo": {"hasNextPage": end < len(files), "endCursor": str(end)},
            },
        }


class _Refusal(Exception):
    """An HTTP status and its message."""


class _Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_POST(self) -> None:
        self._serve(self._stream if self.path.endswith("/file_stream") else self._query)

    def do_PUT(self) -> None:
        self._serve(self._store)

    def _serve(self, answer: Callable[[bytes], dict[str, Any]]) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.fault == "silent":
            self.server.closing.wait()
            return
        try:
            if self.server.fault == "down":
                raise _Refusal(503, "down")
            if self.server.fault == "wrong key":
                raise _Refusal(401, "user is not logged in")
            is_packed = self.headers["Content-Encoding"] == "gzip"
            self._reply(200, answer(gzip.decompress(body) if is_packed else body))
        except _Refusal as refusal:
            status, message = refusal.args
            self._reply(status, {"errors": [{"message": message}]})

    def _limit_rate(self, kind: str) -> None:
        if self.server.rate_limited[kind]:
            self.server.rate_limited[kind] -= 1
            raise _Refusal(429, "rate limit exceeded")

    def _find_run(self, *path: str) -> Copy:
        if (run := self.server.runs.get("/".join(path))) is None:
            raise _Refusal(404, "run not found")
        return run

    def _query(self, body: bytes) -> dict[str, Any]:
        request = json.loads(body)
        operation = re.findall(r"(?:query|mutation) (\w+)", request["query"])[0]
        self._limit_rate(operation)
        return {"data": self.server.answer(operation, request.get("variables") or {})}

    def _stream(self, body: bytes) -> dict[str, Any]:
        self._limit_rate("file_stream")
        request, run = json.loads(body), self._find_run(*unquote(self.path).split("/")[-4:-1])
        files = request.get("files", {})
        if history := files.get("wandb-history.jsonl"):
            start, rows = history["offset"], [json.loads(line) for line in history["content"]]
            run.rows[start : start + len(rows)] = rows
        for line in files.get("wandb-summary.json", {}).get("content", []):
            run.summary = json.loads(line)
        run.exit_code = request.get("exitcode")
        return {"stopped": run.is_stopped}

    def _store(self, body: bytes) -> dict[str, Any]:
        self._limit_rate("PUT")
        if self.server.fault == "no files":
            raise _Refusal(403, "forbidden")
        if self.path.startswith("/blobs/"):
            files, name = self.server.blobs, unquote(self.path).removeprefix("/blobs/")
        else:
            _, *path, name = unquote(self.path).split("/", 4)
            files = self._find_run(*path).files
        files[name] = body
        self.server.uploads.append(name)
        return {}

    def _reply(self, status: int, content: dict[str, Any]) -> None:
        body = json.dumps(content).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass

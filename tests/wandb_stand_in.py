"""A loopback server that the real wandb client takes for W&B, and a reader of offline runs.

with StandIn() as server:
    subprocess.run([...], env={**os.environ, **safe_environment(tmp_path, server)})
    server.runs[run_id].rows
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
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote, unquote

NOBODY = "http://127.0.0.1:1"
ENTITY = "tester"


@dataclass
class Copy:
    """What W&B holds of one run."""

    name: str = ""
    project: str = ""
    rows: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    config: dict[str, Any] = field(default_factory=dict)
    x_axis: dict[str, str] = field(default_factory=dict)  # from a metric's name or pattern
    summary: str = "{}"
    exit_code: int | None = None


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
                copy.config = run["config"]["update"]
                del copy.config["_wandb"]
            case {"type": "metric", "metric": {"step_metric": axis} as metric}:
                copy.x_axis[metric.get("name") or metric["glob_name"]] = axis
            case {"type": "history", "history": {"item": item}}:
                copy.rows.append(_as_on_server(item))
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

    Rows are appended whatever offset the client names, so one that is sent twice shows twice.
    """

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs: dict[str, Copy] = {}
        self.uploads: list[str] = []
        self.fault: Literal["down", "silent", "wrong key", "no files"] | None = None
        self.closing = threading.Event()
        self._raw_configs: dict[str, str] = defaultdict(lambda: "{}")

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def answer(self, operation: str, given: dict[str, Any]) -> dict[str, Any]:
        run_id = given.get("name") or given.get("run") or given.get("id") or ""
        match operation:
            case "UpsertBucket":
                self._update(run_id, given)
                return {"upsertBucket": {"bucket": self._describe(run_id), "inserted": False}}
            case "RunResumeStatus":
                return {"model": {"bucket": self._describe(run_id)}}
            case "Run" | "RunFiles":
                return {"project": {"run": self._describe(run_id)}}
            case "CreateRunFiles":
                files = [
                    {"name": name, "uploadUrl": f"{self.url}/{run_id}/{quote(name)}"}
                    for name in given["files"]
                ]
                return {"createRunFiles": {"runID": run_id, "uploadHeaders": [], "files": files}}
        viewer = {"id": "1", "entity": ENTITY, "username": ENTITY}
        return {"viewer": viewer, "serverInfo": {"features": []}}

    def _update(self, run_id: str, given: dict[str, Any]) -> None:
        run = self.runs.setdefault(run_id, Copy())
        run.name = given.get("displayName") or run.name
        run.project = given.get("project") or run.project
        if given.get("config"):
            self._raw_configs[run_id] = given["config"]
            run.config = {key: item["value"] for key, item in json.loads(given["config"]).items()}
            # Protobuf field numbers: 1 is a name, 2 a pattern, 5 the x axis's place in the list.
            metrics = run.config.pop("_wandb", {}).get("m", [])
            run.x_axis = {
                metric.get("1") or metric["2"]: metrics[metric["5"] - 1]["1"]
                for metric in metrics
                if "5" in metric
            }

    def _describe(self, run_id: str) -> dict[str, Any] | None:
        if (run := self.runs.get(run_id)) is None:
            return None
        files = [
            {"node": {"name": name, "sizeBytes": len(content)}}
            for name, content in list(run.files.items())
        ]
        return {
            "id": run_id,
            "name": run_id,
            "displayName": run.name,
            "state": "running",
            "project": {"name": run.project, "entity": {"name": ENTITY}},
            "config": self._raw_configs[run_id],
            "wandbConfig": '{"t": {}}',
            "summaryMetrics": run.summary,
            "historyLineCount": len(run.rows),
            "historyTail": json.dumps([json.dumps(row) for row in run.rows[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
            "fileCount": len(files),
            "files": {"edges": files, "pageInfo": {"hasNextPage": False}},
        }


class _Handler(BaseHTTPRequestHandler):
    server: StandIn

    def do_POST(self) -> None:
        if (body := self._receive()) is None:
            return
        request = json.loads(body)
        if self.path.endswith("/file_stream"):
            run = self.server.runs[self.path.split("/")[-2]]
            lines = {name: part["content"] for name, part in request.get("files", {}).items()}
            run.rows += [json.loads(line) for line in lines.get("wandb-history.jsonl", [])]
            run.summary = lines.get("wandb-summary.json", [run.summary])[-1]
            run.exit_code = request.get("exitcode")
            self._reply(200, {})
        else:
            operation = re.findall(r"(?:query|mutation) (\w+)", request["query"])[0]
            self._reply(
                200, {"data": self.server.answer(operation, request.get("variables") or {})}
            )

    def do_PUT(self) -> None:
        if (body := self._receive()) is None:
            return
        if self.server.fault == "no files":
            self._reply(403, {})
            return
        _, run_id, name = unquote(self.path).split("/", 2)
        self.server.runs[run_id].files[name] = body
        self.server.uploads.append(name)
        self._reply(200, {})

    def _receive(self) -> bytes | None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.fault == "silent":
            self.server.closing.wait()
        elif self.server.fault == "down":
            self._reply(503, {})
        elif self.server.fault == "wrong key":
            self._reply(401, {"errors": [{"message": "user is not logged in"}]})
        else:
            return gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        return None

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

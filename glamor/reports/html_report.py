"""report.html: one page with the curves, and a small script per evaluation that it loads on demand.

A page opened from disk may fetch nothing but scripts. Whatever comes from the run enters the
page as JSON and is shown as text.
"""

import json
import math
from collections.abc import Callable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from glamor.data.metric_keys import SUCCESS, EvalKey
from glamor.data.results import CAUSES, VIDEO_FPS, Result
from glamor.errors import BadInput, describe
from glamor.runs.files import write_atomically
from glamor.runs.folder import RunFolder

MOST_POINTS = 400  # of a curve; beyond it, neighbours are averaged
SCRIPTS = ("dom.js", "charts.js", "map.js", "player.js", "report.js")


class ReportSink:
    """A sink that refreshes report.html after each evaluation. List it after the `FileSink`."""

    def __init__(self, folder: RunFolder, say: Callable[[str], None] = print) -> None:
        self._folder = folder
        self._say = say

    def write(self, row: Mapping[str, Result]) -> None:
        if "time/evaluation_seconds" in row:
            try:
                write_report(self._folder)
            except (BadInput, TypeError, ValueError) as error:
                self._say(f"the report was not refreshed: {describe(error)}")


def write_report(folder: RunFolder, afresh: bool = False) -> None:
    """Write the run's report. With `afresh`, its existing scripts are written again too."""
    rows = folder.rows()
    trials: dict[str, list[dict[str, Any]]] = {}
    for number, row in enumerate(rows):
        for index, (name, entry) in enumerate(_evaluated(row).items()):
            script = Path("report", f"{number:06}-{row['env_steps']:d}-{index}.js")
            if afresh or not (folder.path / script).exists():
                details = _json(_details(folder, entry))
                call = f"loaded({_json(script.as_posix())}, {details});\n"
                _write(folder.path / script, call)
            scores = {
                parts.name: value
                for key, value in row.items()
                if (parts := EvalKey.parse(key))
                and parts.trial == name
                and parts.name.startswith((SUCCESS, "privileged", "named_parts", "task"))
                and _is_number(value)
            }
            evaluation = {"step": row["env_steps"], "script": script.as_posix(), **scores}
            trials.setdefault(name, []).append(evaluation)
    errors = {k: [row["env_steps"], x] for row in rows for k, x in row.items() if k[:6] == "error/"}
    data = {
        "name": folder.path.resolve().name,
        "config": folder.read_config(),
        "steps": rows[-1]["env_steps"] if rows else 0,
        "seconds": rows[-1].get("time/seconds") if rows else None,
        "curves": _curves(rows),
        "trials": list(trials.items()),
        "pictures": _pictures(rows),
        "errors": errors,
        "causes": CAUSES,
        "fps": VIDEO_FPS,
    }
    page = files(__package__) / "page"
    code = "".join((page / name).read_text("utf-8") for name in SCRIPTS)
    head, body, foot = (page / "report.html").read_text("utf-8").split("/* filled in */")
    style = (page / "report.css").read_text("utf-8")
    _write(folder.report_file, f"{head}{style}{body}const RUN = {_json(data)};\n{code}{foot}")


def _evaluated(row: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The entries that name the files of each trial with episodes in this row."""
    found: dict[str, dict[str, Any]] = {}
    for key, value in row.items():
        parts = EvalKey.parse(key)
        if parts and parts.name in ("records", "review") and isinstance(value, dict):
            found.setdefault(parts.trial, {}).update(value)
    return found


def _details(folder: RunFolder, entry: Mapping[str, Any]) -> dict[str, Any]:
    """An evaluation's episodes, failures first, and links to its pictures and clips."""
    paths = _inside(entry)
    try:
        lines = (folder.path / paths["review" if "review" in paths else "records"]).read_bytes()
        episodes = [dict(json.loads(line)) for line in lines.splitlines()]
    except (KeyError, OSError, ValueError, TypeError):
        return {"episodes": [], "missing": True}
    for each in episodes:
        each["steps"] = len(each.pop("actions", ()))
    episodes.sort(key=lambda each: bool(each.get("achieved")))
    media: dict[str, str] = {k: _link(paths[k]) for k in ("pictures", "clips") if k in paths}
    return {"episodes": episodes, **media}


def _pictures(rows: list[dict[str, Any]]) -> dict[str, list[tuple[int, str]]]:
    """The steps and links of each key's pictures."""
    found: dict[str, list[tuple[int, str]]] = {}
    for row in rows:
        for key, value in row.items():
            if isinstance(value, dict) and (path := _inside(value).get("picture")):
                found.setdefault(key, []).append((row["env_steps"], _link(path)))
    return found


def _inside(entry: Mapping[str, Any]) -> dict[str, Path]:
    """The files that an entry names, except any that lie outside the run's folder."""
    paths = {kind: Path(str(path)) for kind, path in entry.items()}
    return {k: path for k, path in paths.items() if not (path.is_absolute() or ".." in path.parts)}


def _link(path: Path) -> str:
    return f"./{quote(path.as_posix())}"


def _curves(rows: list[dict[str, Any]]) -> dict[str, list[list[float]]]:
    """Every numeric key as [step, value] points."""
    points: dict[str, list[tuple[int, float]]] = {}
    for row in rows:
        for key, value in row.items():
            # Before the first update a run is so fast that the rest would look like zero.
            if _is_number(value) and (row.get("updates") or key != "time/steps_per_second"):
                points.setdefault(key, []).append((row["env_steps"], value))
    curves = {}
    for key, each in points.items():
        starts = np.arange(0, len(each), math.ceil(len(each) / MOST_POINTS))
        sizes = np.diff(starts, append=len(each))[:, None]
        means = np.add.reduceat(np.array(each, np.float64), starts) / sizes
        curves[key] = [[round(step), float(f"{value:.4g}")] for step, value in means.tolist()]
    return curves


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _json(value: Any) -> str:
    """An expression that is safe inside a script element, whatever its texts and keys are."""
    plain = json.loads(json.dumps(value, default=str), parse_constant=str)  # JSON has no NaN
    text = json.dumps(plain, separators=(",", ":"))
    return f"JSON.parse({json.dumps(text)})".replace("<", "\\u003c")


def _write(path: Path, text: str) -> None:
    content = text.encode()
    if not (path.is_file() and path.read_bytes() == content):
        write_atomically(path, content)

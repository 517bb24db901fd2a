"""The page that compares runs: one file with no script, which opens from disk."""

import base64
import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2

from glamor.reports.compared_runs import VALUE, Run
from glamor.reports.comparison import Comparison, Panel, ending, metric_title
from glamor.reports.curves import GroupCurve
from glamor.reports.figure import figure_bytes
from glamor.reports.labels import differing, shared, shown
from glamor.reports.own_files import MARK
from glamor.reports.tables import number, table_of


def comparison_page(comparison: Comparison, path: Path, tables: Sequence[Path]) -> str:
    """The page's HTML. Its links are relative to `path`, so it can move with the runs."""

    def link(target: Path) -> str:
        relative = os.path.relpath(target.resolve(), path.parent.resolve())
        return f"./{quote(os.fsencode(relative))}"

    def read(name: str) -> str:
        return (files(__package__) / "page" / name).read_text("utf-8")

    jinja = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    runs = [
        (link(run.folder.report_file), run.name, _facts(run, each, panel, comparison.metrics))
        for panel in comparison.panels
        for each in panel.curves
        for run in each.group.runs
    ]
    return jinja.from_string(read("comparison.html")).render(
        mark=MARK,
        style=read("report.css") + read("comparison.css"),
        comparison=comparison,
        metrics=[metric_title(key) for key in comparison.metrics],
        figure=base64.b64encode(figure_bytes(comparison, ".svg")).decode(),
        table=table_of(comparison),
        tables=[(link(each), each.name) for each in tables],
        differences=[(panel, rows) for panel in comparison.panels if (rows := _differences(panel))],
        runs=runs,
    )


def _facts(run: Run, curve: GroupCurve, panel: Panel, metrics: Sequence[str]) -> list[Any]:
    last = [number(run.series[key][-1, VALUE]) if key in run.series else "" for key in metrics]
    state = ending(run, curve) + "; not in the mean" * (run in curve.short)
    return [panel.title, curve.group.label, run.settings.get("seed", ""), state, *last]


def _differences(panel: Panel) -> dict[str, list[str]]:
    """Each group's value of the settings in which they differ."""
    groups = [shared([run.experiment for run in x.group.runs]) for x in panel.curves]
    keys = differing([each for each in groups if each])
    return {key: [shown(each[key]) if key in each else "" for each in groups] for key in keys}

"""A comparison's final scores as Markdown, LaTeX or CSV, and its curves as CSV."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from glamor.reports.compared_runs import STEPS, VALUE
from glamor.reports.comparison import Comparison, Panel, metric_title
from glamor.reports.curves import GroupCurve, thinned
from glamor.reports.labels import REWARD_MARK, REWARD_NOTE, marked
from glamor.reports.own_files import MARK

CAPTION = "Means of n seeds' last values, with 95% bootstrap intervals."
_TEXT_COLUMNS = 2
_LATEX = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    | {each: f"{{{each}}}" for each in "[*"}  # they would be read as part of the \\ before them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        REWARD_MARK: r"\textsuperscript{\dag}",
    }
)


class Table(NamedTuple):
    """Plain text, ready to be escaped."""

    header: list[str]
    blocks: list[list[list[str]]]  # the rows of each panel
    footnotes: list[str]


def table_of(comparison: Comparison) -> Table:
    header = ["Environment", "Group", "n", "Steps", *map(metric_title, comparison.metrics)]
    blocks = [list(_rows(panel, comparison.metrics)) for panel in comparison.panels]
    footnotes = [CAPTION]
    if any(each.group.is_rewarded for each in comparison.curves):
        footnotes.append(f"{REWARD_MARK} {REWARD_NOTE}")
    return Table(header, blocks, footnotes)


def _rows(panel: Panel, metrics: Sequence[str]) -> Iterator[list[str]]:
    for each in panel.curves:
        label = marked(each.group.label, each.group.is_rewarded)
        count = f"{len(each.members)}" + (f" of {len(each.group.runs)}" if each.short else "")
        steps = f"{each.end:,}" + " (unfinished)" * bool(each.unfinished)
        steps += " (interpolated)" * each.is_interpolated()
        yield [panel.title, label, count, steps, *(_estimate(each, key) for key in metrics)]
    references = [panel.reference_scores(key) for key in metrics]
    for name in dict.fromkeys(name for each in references for name in each):
        values = [number(each[name]) if name in each else "" for each in references]
        yield [panel.title, f"{name.capitalize()} policy", "", "", *values]


def _estimate(curve: GroupCurve, metric: str) -> str:
    if not (curve.members and metric in curve.metrics):
        return ""
    mean, low, high = curve.final(metric)
    return number(mean) + ("" if math.isnan(low) else f" [{number(low)}, {number(high)}]")


def number(value: float) -> str:
    value = round(value, 12) + 0.0  # no rounding error shows as −0 or 1e-17
    if abs(value) >= 1000:
        return f"{value:.0f}"
    return f"{value:.1e}" if 0 < abs(value) < 0.001 else f"{value:.3f}"


def markdown_table(comparison: Comparison) -> str:
    header, blocks, footnotes = table_of(comparison)
    rows = [header, *(row for block in blocks for row in block)]
    # Brackets in the columns of numbers are ours, and make no link.
    rows = [[*map(_markdown, row[:_TEXT_COLUMNS]), *row[_TEXT_COLUMNS:]] for row in rows]
    rows[0] = list(map(_markdown, header))
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    notes = [f"- Note: {_markdown(note)}" for note in comparison.notes]
    parts = [f"<!-- {MARK} -->", "\n".join(lines), " ".join(footnotes), "\n".join(notes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def latex_table(comparison: Comparison) -> str:
    """A tabular for booktabs. The notes are comments, for the author's eyes."""
    header, blocks, footnotes = table_of(comparison)

    def line(row: Sequence[str]) -> str:
        return " & ".join(map(_latex, row)) + r" \\"

    lines = [f"% {each}" for each in (MARK, r"It needs \usepackage{booktabs}.", *comparison.notes)]
    lines += [rf"\begin{{tabular}}{{llrr{'l' * len(comparison.metrics)}}}", r"\toprule"]
    lines.append(line(header))
    for block in blocks:
        lines += [r"\midrule", *map(line, block)]
    lines.append(r"\bottomrule")
    for each in footnotes:
        lines.append(rf"\multicolumn{{{len(header)}}}{{l}}{{\footnotesize {_latex(each)}}} \\")
    return "\n".join([*lines, r"\end{tabular}"]) + "\n"


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def csv_table(comparison: Comparison) -> str:
    rows: list[list[Any]] = []
    for panel, metric in comparison.cells:
        for each in panel.curves:
            if each.members and metric in each.metrics:
                group = [panel.title, each.group.label, each.group.is_rewarded, metric]
                runs = (each.members, each.short, each.unfinished)
                names = ["; ".join(run.name for run in some) for some in runs]
                rows.append([*group, len(each.members), each.end, *each.final(metric), *names])
        for name, value in panel.reference_scores(metric).items():
            rows.append([panel.title, f"{name} policy", False, metric, "", "", value])
    return _csv("n env_steps mean low high runs short_runs unfinished_runs", rows)


def csv_curves(comparison: Comparison) -> str:
    """What the figure shows, and the rows of each run that it was made from."""
    x, rows = comparison.x, list[list[Any]]()
    axis = "env_steps" if x == STEPS else "time/seconds"
    for panel, metric in comparison.cells:
        for each in (each for each in panel.curves if metric in each.metrics):
            group = [panel.title, each.group.label, each.group.is_rewarded, metric]
            for point in each.points(metric, x) if each.members else ():
                rows.append([*group, "mean", "", len(each.members), axis, *point])
            for run in (run for run in each.group.runs if metric in run.series):
                kind = "short run" if run in each.short else "run"
                points = thinned(run.series[metric])[:, [x, VALUE]].tolist()
                rows += ([*group, kind, run.name, 1, axis, *point] for point in points)
        for name, value in panel.reference_scores(metric).items():
            group = [panel.title, f"{name} policy", False, metric]
            rows.append([*group, "floor", "", "", "", "", value])
    return _csv("kind run n axis x value low high", rows)


def _csv(columns: str, rows: Iterable[Sequence[Any]]) -> str:
    header = ["environment", "group", "reward_from_labels", "metric", *columns.split()]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([*map(_cell, row), *[""] * (len(header) - len(row))] for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{round(value, 14) + 0.0:.12g}"
    # A spreadsheet would run such a text as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@")) else value


TABLES = {".md": markdown_table, ".tex": latex_table, ".csv": csv_table}

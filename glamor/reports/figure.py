"""The figure of a comparison: a panel for each environment and metric, and one legend."""

import io
import math
import statistics
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from glamor.algorithms.lookup import SHIPPED
from glamor.reports.compared_runs import STEPS, VALUE, names_of
from glamor.reports.comparison import SUCCESS, Comparison, Panel, metric_title
from glamor.reports.curves import thinned
from glamor.reports.labels import REWARD_MARK, REWARD_NOTE, marked
from glamor.reports.own_files import MARK

Styles = dict[str, dict[str, Any]]  # Matplotlib's line properties, by label
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#444444",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "legend.columnspacing": 1.4,
    "legend.handlelength": 2.6,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.05,
    "figure.constrained_layout.w_pad": 0.06,
    "lines.linewidth": 1.6,
    "lines.markersize": 3.5,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "glamor",
}
# Without dates, so that the same runs give the same bytes.
_METADATA: dict[str, dict[str, Any]] = {
    ".png": {"Software": MARK},
    ".pdf": {"Creator": MARK, "CreationDate": None},
    ".svg": {"Creator": MARK, "Date": None},
}
# Okabe and Ito's colours, which the colour-blind can tell apart; markers do that in grey print.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_MARKERS = "os^Dv"
_DASHES = ("-", "--", "-.", ":")
_REFERENCE_STYLES: Styles = {
    "random": {"color": "#777777", "linewidth": 0.9, "linestyle": (0, (5, 3))},
    "idle": {"color": "#777777", "linewidth": 0.9, "linestyle": (0, (1, 2))},
}
_MOST_MARKERS = 25
_TIE = "\N{NO-BREAK SPACE}"
_TIME_UNITS = ((7200, 3600, "hours"), (300, 60, "minutes"), (0, 1, "seconds"))  # from, size, name


def figure_bytes(comparison: Comparison, suffix: str) -> bytes:
    content = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]):
        draw(comparison).savefig(content, format=suffix[1:], dpi=250, metadata=_METADATA[suffix])
    return content.getvalue()


def draw(comparison: Comparison) -> Figure:
    """The figure, with the metrics of each environment side by side."""
    cells, styles = comparison.cells, _styles(comparison)
    columns = _columns(len(comparison.panels), len(comparison.metrics))
    rows = math.ceil(len(cells) / columns)
    width, height = 3.4 * columns, 2.55 * rows
    if len(cells) == 1:
        width, height = (4.6, 3.0) if len(styles) <= 4 else (6.8, 3.8)
    figure = Figure((width, height), layout="constrained")
    FigureCanvasAgg(figure)
    for number, (panel, metric) in enumerate(cells, 1):
        _draw_panel(figure.add_subplot(rows, columns, number), panel, metric, comparison.x, styles)
    _add_key(figure, comparison, styles)
    return figure


def _columns(panels: int, metrics: int) -> int:
    if metrics > 1:
        return metrics * (1 + (panels > 4 and metrics == 2)) if metrics <= 4 else 3
    return panels if panels <= 3 else min(4, math.ceil(math.sqrt(panels)))


def _styles(comparison: Comparison) -> Styles:
    """Each group's line style, by its label. An algorithm has the same colour in every figure."""
    algos = {each.group.label: each.group.algo for each in comparison.curves}
    ranks = {algo: rank for rank, algo in enumerate(SHIPPED)}
    numbers = [ranks.get(algo or "", -1) for algo in algos.values()]
    if -1 in numbers or len(set(numbers)) < len(numbers):
        numbers = list(range(len(algos)))
    return {
        label: {
            "color": _COLOURS[number % len(_COLOURS)],
            "marker": _MARKERS[number % len(_MARKERS)],
            "linestyle": _DASHES[number // len(_COLOURS) % len(_DASHES)],
        }
        for number, label in sorted(zip(numbers, algos, strict=True))
    }


def _draw_panel(axes: Axes, panel: Panel, metric: str, x: int, styles: Styles) -> None:
    curves = [each for each in panel.curves if metric in each.metrics]
    lines = [run.series[metric] for run in panel.runs if metric in run.series]
    longest = max((each[-1, x] for each in lines), default=0)
    _, unit, unit_name = next(each for each in _TIME_UNITS if longest >= each[0])
    unit = 1 if x == STEPS else unit
    for name, value in panel.reference_scores(metric).items():
        axes.axhline(value, **_REFERENCE_STYLES[name])
    for number, curve in enumerate(curves):
        style = styles[curve.group.label]
        colour = style["color"]
        for run in curve.short:
            if metric in run.series:
                line = thinned(run.series[metric])
                thin = {"color": colour, "linewidth": 0.6, "marker": "x", "markersize": 5}
                axes.plot(line[:, x] / unit, line[:, VALUE], markevery=[-1], **thin)
        if curve.members:
            at, mean, low, high = curve.points(metric, x).T
            if len(curve.members) > 1:
                alpha = 0.2 if len(curves) <= 4 else 0.1
                axes.fill_between(at / unit, low, high, color=colour, alpha=alpha, linewidth=0)
            every = 1 if len(at) <= _MOST_MARKERS else len(at) // 8
            axes.plot(at / unit, mean, markevery=every, zorder=3 + 1 / (1 + number), **style)
    axes.set_title(textwrap.fill(panel.title, 38))
    axes.set_ylabel(textwrap.fill(metric_title(metric), 30))
    names = {"Updates" if run.counts_updates else "Environment steps" for run in panel.runs}
    axes.set_xlabel(" or ".join(sorted(names)) if x == STEPS else f"Wall-clock time ({unit_name})")
    axes.margins(x=0.03)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], integer=x == STEPS))
    if x == STEPS:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    name = metric.rpartition("/")[2]
    if name in SUCCESS or name.startswith(("achieved_", "cause_")):
        axes.set_ylim(-0.02, 1.03)


def _add_key(figure: Figure, comparison: Comparison, styles: Styles) -> None:
    """Add the legend and the footnote below the panels, which keep their size."""
    width, height = figure.get_size_inches()
    scores = (panel.reference_scores(metric) for panel, metric in comparison.cells)
    references = {name: _REFERENCE_STYLES[name] for each in scores for name in each}
    handles = [Line2D([], [], **x) for x in (*styles.values(), *references.values())]
    labels = [_entry(label, comparison.panels) for label in styles]
    labels = [textwrap.fill(each, int(width * 13)) for each in labels]
    labels += [f"{name.capitalize()} policy" for name in references]
    words = "\n".join(textwrap.fill(each, int(width * 17)) for each in _footnotes(comparison))
    footnote = figure.text(0.5, 0, words, size=7, color="#555555", ha="center", va="bottom")
    for rows in range(1, len(labels) + 1):
        columns = math.ceil(len(labels) / rows)
        legend = figure.legend(handles, labels, loc="lower center", ncols=columns)
        if legend.get_window_extent().width <= figure.bbox.width * 0.98 or columns == 1:
            break
        legend.remove()
    below, key = (
        each.get_window_extent().height / figure.dpi + 0.06 for each in (footnote, legend)
    )
    total = height + below + key
    figure.set_size_inches(width, total)
    footnote.set_y(0.05 / total)
    legend.set_bbox_to_anchor((0.5, below / total))
    figure.set_layout_engine("constrained", rect=(0, (below + key) / total, 1, height / total))


def _entry(label: str, panels: Sequence[Panel]) -> str:
    """A group's entry in the legend, such as "GCSL (n = 5; 4 in maze)"."""
    found = {p.title: each for p in panels for each in p.curves if each.group.label == label}
    counts = {title: len(each.members) for title, each in found.items()}
    usual = max(statistics.multimode(counts.values()))
    others = "".join(f"; {n} in {title}" for title, n in counts.items() if n != usual)
    label = marked(label, any(each.group.is_rewarded for each in found.values()))
    return f"{label} (n{_TIE}={_TIE}{usual}{others})"


def _footnotes(comparison: Comparison) -> list[str]:
    curves, sentences = comparison.curves, []
    if any(len(each.members) > 1 for each in curves):
        sentences.append("Means over n seeds, with 95% bootstrap intervals.")
    if any(each.group.is_rewarded for each in curves):
        sentences.append(f"{REWARD_MARK}{_TIE}{REWARD_NOTE}")
    if short := [run for each in curves for run in each.short]:
        sentences.append(f"×{_TIE}Ended early, and in no mean: {names_of(short)}.")
    if unfinished := [run for each in curves for run in each.unfinished]:
        sentences.append(f"Unfinished: {names_of(unfinished)}.")
    if comparison.unscored:
        sentences.append(f"Without values: {names_of(comparison.unscored)}.")
    return sentences

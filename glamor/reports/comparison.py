"""A comparison of runs and its caveats, which figures, tables and pages then show."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from glamor.data.metric_keys import (
    MAIN_TRIAL,
    REFERENCE_POLICIES,
    EvalKey,
    main_success_key,
    short_key,
)
from glamor.errors import BadInput, unknown
from glamor.reports.compared_runs import SECONDS, STEPS, VALUE, Run, names_of, one_line, read_runs
from glamor.reports.curves import ENOUGH_SEEDS, GroupCurve, is_finished, onset, reach
from glamor.reports.groups import env_differences, grouped
from glamor.runs.folder import RunFolder

SUCCESS = {"total_achieved": "Goals achieved at the end", "ever_achieved": "Goals ever achieved"}
_MUCH_LONGER = 1.25


class NothingScored(BadInput):
    """No run has a success rate yet."""


@dataclass(frozen=True)
class Panel:
    """The groups of runs that were scored on the same task."""

    title: str
    curves: list[GroupCurve]

    @property
    def runs(self) -> list[Run]:
        return [run for each in self.curves for run in each.group.runs]

    def reference_scores(self, metric: str) -> dict[str, float]:
        """The scores of the reference policies, if all runs had the same environment."""
        if not (parts := EvalKey.parse(metric)) or env_differences(self.runs):
            return {}
        keys = {policy: parts.for_policy(policy) for policy in REFERENCE_POLICIES}
        return {
            policy: fmean(values)
            for policy, key in keys.items()
            if (values := [run.series[key][-1, VALUE] for run in self.runs if key in run.series])
        }


@dataclass(frozen=True)
class Comparison:
    """The panels of compared runs, with the metrics to show and the warnings."""

    panels: list[Panel]
    metrics: list[str]
    x: int  # STEPS or SECONDS
    notes: list[str]
    unscored: list[Run]

    @property
    def curves(self) -> list[GroupCurve]:
        return [each for panel in self.panels for each in panel.curves]

    @property
    def cells(self) -> list[tuple[Panel, str]]:
        """Each panel with each metric."""
        return list(itertools.product(self.panels, self.metrics))


def metric_title(key: str) -> str:
    name = short_key(key)
    return SUCCESS.get(name, one_line(name))


def compare(
    folders: Sequence[RunFolder],
    metrics: Sequence[str] = (),
    x: int = STEPS,
    by: Sequence[str] = (),
    until: int | None = None,
) -> Comparison:
    notes: list[str] = []
    runs = read_runs(folders, metrics or SUCCESS, notes)
    if not runs:
        raise NothingScored(notes[0])
    keys = list(dict.fromkeys(_key(name, runs) for name in metrics)) or _default_keys(runs)
    runs.sort(key=lambda run: run.name)
    unscored = [run for run in runs if not run.series.keys() & keys]
    notes += [f"{run.name} has no value of {keys[0]}, and is left out" for run in unscored]
    runs = [run for run in runs if run not in unscored]
    if x == SECONDS:
        _check_clocks(runs, notes)
    goal_sets = {parts.goals for parts in map(EvalKey.parse, keys) if parts}
    panels = [
        Panel(title, [GroupCurve.of(group, keys, until) for group in groups])
        for title, groups in grouped(runs, goal_sets, by, notes).items()
    ]
    for panel in panels:
        notes += _panel_notes(panel)
        for curve in panel.curves:
            notes += _curve_notes(curve, f"{curve.group.label} in {panel.title}", keys, x)
    if any(1 < len(each.members) < ENOUGH_SEEDS for panel in panels for each in panel.curves):
        notes.append(f"intervals over fewer than {ENOUGH_SEEDS} seeds are too narrow; add seeds")
    return Comparison(panels, keys, x, list(map(one_line, notes)), unscored)


def _key(name: str, runs: Sequence[Run]) -> str:
    keys = (str(EvalKey(MAIN_TRIAL, name)), name)
    for key in keys:
        if any(key in run.series for run in runs):
            return key
    logged = sorted({key for run in runs for key in run.keys})
    if set(keys) & set(logged):
        raise BadInput(f"no run has a number for {name}; choose another --metric")
    names = [key if "/" in name else short_key(key) for key in logged]
    raise unknown("metric", name, names, otherwise="see a run's metrics.jsonl for the names")


def _default_keys(runs: Sequence[Run]) -> list[str]:
    if not (main := main_success_key(key for run in runs for key in run.series)):
        raise NothingScored("no run has a success rate; wait for one, or choose another --metric")
    # The last step alone would be unfair to an algorithm that cannot choose when to stop.
    has_others = not all(run.folder.algorithm_traits()["can_stop"] for run in runs)
    return [main.for_metric(name) for name in list(SUCCESS)[: 1 + has_others]]


def _check_clocks(runs: Sequence[Run], notes: list[str]) -> None:
    for run in runs:
        if any(np.isnan(each[:, SECONDS]).any() for each in run.series.values()):
            raise BadInput(f"{run.folder.path} has rows without time/seconds; use --x steps")
    for key in ("machine.device", "machine.threads"):
        if len({str(run.settings[key]) for run in runs if key in run.settings}) > 1:
            notes.append(f"the runs differ in {key}, so their times may not compare")


def _panel_notes(panel: Panel) -> Iterator[str]:
    if keys := env_differences(panel.runs):
        yield f"runs in {panel.title} differ in {', '.join(keys)}, so their tasks are not the same"
    ends = sorted(each.end for each in panel.curves if each.members)
    if ends and ends[-1] > ends[0] * 1.05:
        yield (
            f"groups in {panel.title} end at steps from {ends[0]:,} to {ends[-1]:,}; "
            f"--until {ends[0]} compares them at the same step"
        )
    if scripted := [run for run in panel.runs if not run.settings]:
        yield f"no settings, seed or budget are on record for {names_of(scripted)}"
    for run in panel.runs:
        if failed := sorted(key[6:] for key in run.keys if key.startswith("error/")):
            yield f"in {run.name} the evaluator {', '.join(failed)} failed at least once"


def _curve_notes(curve: GroupCurve, name: str, keys: Sequence[str], x: int) -> Iterator[str]:
    for key in keys:
        if key not in curve.metrics:
            yield f"{name} has no value of {key}"
        elif curve.members and not len(curve.span(key, x)):
            yield f"{name} has no curve of {key}, as its runs' rows do not overlap"
    if edited := _edited_modules(curve.members):
        yield f"the runs of {name} were trained with different versions of {', '.join(edited)}"
    for run in curve.short:
        yield f"{run.name} {ending(run, curve)}, and is not in the mean of {name}"
    for run in curve.unfinished:
        yield f"{run.name} {ending(run, curve)}; {name} ends at step {curve.end:,}"
    if longer := [run for run in curve.members if not curve.ends_here(run)]:
        yield f"{name} ends at step {curve.end:,}, though {names_of(longer)} went further"
    if x == SECONDS and curve.members:
        times = [curve.series(run, curve.metrics[0])[-1, x] for run in curve.members]
        if max(times) > min(times) * _MUCH_LONGER:
            yield (
                f"the curve of {name} ends with its fastest seed, at {min(times):,.1f} s; "
                f"the slowest took {max(times):,.1f} s"
            )


def _edited_modules(runs: Sequence[Run]) -> list[str]:
    """The user's modules, and a script that defines the algorithm, that differ between launches."""
    checksums: dict[str, set[str]] = {}
    for run in runs:
        own = run.settings.get("algo", "").partition(":")[0]
        for launch in run.folder.launches():
            for name, entry in launch["code"].items():
                if (module := name.removesuffix(".py")) in (name, own):
                    checksums.setdefault(module, set()).add(entry["checksum"])
    return sorted(module for module, each in checksums.items() if len(each) > 1)


def ending(run: Run, curve: GroupCurve) -> str:
    """How far the run got, as the rest of a sentence."""
    step = reach(run, curve.metrics)
    if step < 0:
        return f"has no value of {next(key for key in curve.metrics if key not in run.series)}"
    if (first := onset(run, curve.metrics)) > curve.end:
        return f"has values only from step {first:,}"
    if is_finished(run, curve.metrics):
        return f"finished at step {step:,}"
    budget = f" of {run.settings['steps']:,}" if "steps" in run.settings else ""
    return f"has values up to step {step:,}{budget}"

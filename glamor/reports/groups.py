"""Sorting runs into panels that were scored alike, and into groups of seeds."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from glamor.algorithms.lookup import SHIPPED, title_of
from glamor.config.identity import experiment_key
from glamor.config.overrides import keys_ending_in
from glamor.config.schema import Config
from glamor.errors import BadInput, unknown
from glamor.reports.compared_runs import Run, absolute, furthest, names_of, one_line
from glamor.reports.labels import differing, env_name, shared, telling_keys, words
from glamor.reports.scoring import Scoring, scoring_of
from glamor.runs.files import digest

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
FOLDER = "folder"  # for grouping: the name of the folder that holds the run
UNKNOWN_ENV = "unrecorded environment"
_SCORED_BY = ("goals.", "env.", "evaluation.episodes_per_goal")


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed, or that `--by` pools."""

    label: str
    runs: list[Run]  # no two of one seed

    @property
    def algo(self) -> str | None:
        return shared([run.settings for run in self.runs]).get("algo")

    @property
    def is_rewarded(self) -> bool:
        return any(run.is_rewarded for run in self.runs)


def env_differences(runs: Iterable[Run]) -> list[str]:
    settings = [run.settings for run in runs if run.settings]
    return [key for key in differing(settings) if key.startswith("env.")]


def grouped(
    runs: Sequence[Run], goal_sets: Collection[str], by: Sequence[str], notes: list[str]
) -> dict[str, list[Group]]:
    """The groups under each panel's title. Groups of one label mean the same in every panel."""
    known = dict.fromkeys([FOLDER, *(key for run in runs for key in run.settings)])
    for key in by:
        if key not in known:
            if meant := " or ".join(map(repr, keys_ending_in(key, known))):
                raise BadInput(f"unknown setting {key!r}; did you mean {meant}?")
            raise unknown("setting", key, known, "see a run's config.toml for the names")
    panels = {
        title: [_seeds(each, notes) for each in _split(members, lambda r: _key(r, by)).values()]
        for title, members in _panels(runs, goal_sets, notes).items()
    }
    label = _labeller(list(panels.values()), by)
    return {
        title: [Group(label(each), each) for each in sorted(groups, key=lambda g: _order(g, by))]
        for title, groups in panels.items()
    }


def _split(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    parts: dict[K, list[T]] = {}
    for item in items:
        parts.setdefault(key(item), []).append(item)
    return parts


def _panels(
    runs: Sequence[Run], goal_sets: Collection[str], notes: list[str]
) -> dict[str, list[Run]]:
    scorings = {run: scoring_of(run, goal_sets) for run in runs}
    if unchecked := [run for run in runs if not all(scorings[run])]:
        notes.append(
            f"files of goals/ or records/ are missing or damaged in {names_of(unchecked)}, "
            "so the scored episodes could not be checked in full"
        )

    def env_of(run: Run) -> str:
        """A run assembled by hand takes the environment of runs scored on the same episodes."""
        if run.settings:
            return env_name(run.settings)
        alike = {env_name(r.settings) for r in runs if r.settings and scorings[r] == scorings[run]}
        return alike.pop() if len(alike) == 1 and all(scorings[run]) else UNKNOWN_ENV

    panels: dict[str, list[Run]] = {}
    for env, members in sorted(_split(runs, env_of).items()):
        parts = _split(members, scorings.__getitem__)
        panels |= {env: members} if len(parts) == 1 else _apart(env, parts, notes)
    return panels


def _apart(env: str, parts: dict[Scoring, list[Run]], notes: list[str]) -> dict[str, list[Run]]:
    """A panel for each way of scoring, titled by the settings that differ or else by number."""
    common = (shared([run.experiment for run in runs]) for runs in parts.values())
    tasks = [{key: x for key, x in each.items() if key.startswith(_SCORED_BY)} for each in common]
    keys = telling_keys([tasks])
    titles = [", ".join([env, *words(each, keys)]) for each in tasks]
    if len(set(titles)) < len(titles) or not all(tasks):
        titles = [f"{env}, scoring {number + 1}" for number in range(len(parts))]
    panels = dict(zip(titles, parts.values(), strict=True))
    aspects = " and ".join(differing([each._asdict() for each in parts]))
    places = "; ".join(f"{names_of(runs)} in “{title}”" for title, runs in panels.items())
    notes.append(f"runs of {env} were scored on different {aspects}, so they stay apart: {places}")
    return panels


def _given(run: Run) -> dict[str, Any]:
    return {**run.settings, FOLDER: absolute(run.folder.path).parent.name}


def _key(run: Run, by: Sequence[str]) -> str:
    if by and (run.settings or FOLDER in by):
        return digest([_given(run).get(key) for key in by])
    return experiment_key(run.folder) or run.id


def _seeds(runs: Sequence[Run], notes: list[str]) -> list[Run]:
    seeds = _split(runs, lambda run: run.settings.get("seed", run.id))
    for repeats in seeds.values():
        if keys := telling_keys([[run.experiment for run in repeats]]):
            raise BadInput(
                f"--by pools {names_of(repeats)}, which have the same seed; "
                f"add {','.join(keys)} to it, or give fewer runs"
            )
    kept = [furthest(repeats, "repeats the seed of", notes) for repeats in seeds.values()]
    if keys := differing([run.experiment for run in kept if run.settings]):
        notes.append(f"{names_of(kept)} are pooled, though they differ in {', '.join(keys)}")
    return sorted(kept, key=lambda run: (run.settings.get("seed", 0), run.name))


def _described(runs: Sequence[Run]) -> dict[str, Any]:
    """A group's settings. The preset comes first, as it stands for many settings at once."""
    return shared([{"preset": r.settings.get("preset"), **r.experiment} for r in runs])


def _labeller(
    panels: Sequence[Sequence[list[Run]]], by: Sequence[str]
) -> Callable[[list[Run]], str]:
    """A function that labels a group by its algorithm and the settings varied for that one."""
    groups = [[each for each in panel if each[0].settings] for panel in panels]
    algos = {each[0].settings["algo"] for panel in groups for each in panel}
    # Environment settings change the task, so they are always named.
    changed = [key for panel in groups for key in env_differences(each[0] for each in panel)]
    keys = {}
    for algo in algos:
        described = [[_described(g) for g in p if g[0].settings["algo"] == algo] for p in groups]
        further = telling_keys(described, list(dict.fromkeys(changed)))
        keys[algo] = further if further and algos == {Config().algo} else ["algo", *further]
    legend = by or {key for each in keys.values() for key in each}

    def label(runs: list[Run]) -> str:
        first = runs[0]
        if list(by) == [FOLDER]:
            return one_line(_given(first)[FOLDER])
        if not first.settings and FOLDER not in by:
            return first.name
        given = _given(first)
        if sum(title_of(each) == title_of(given.get("algo", "")) for each in algos) > 1:
            given["algo"] = given["algo"].replace(":", ".")  # namesakes from different modules
        named = [*(by or keys[first.settings["algo"]])]
        # An agent that was told what its goals are about says so, even if all here were.
        if all(run.settings.get("goals.parts") for run in runs) and "goals.parts" not in named:
            named.append("goals.parts")
        return ", ".join(words(given, named, legend))

    return label


def _order(runs: Sequence[Run], by: Sequence[str]) -> tuple[int, list[tuple[bool, Any]]]:
    """A sort key for groups: the algorithm, then the settings, with numbers in numeric order."""
    first, ranks = runs[0], {algo: rank for rank, algo in enumerate(SHIPPED)}
    values = [_given(first).get(key) for key in by or first.experiment] + [first.name]
    return (
        ranks.get(first.settings.get("algo", ""), len(ranks)),
        [(False, x) if isinstance(x, int | float) else (True, str(x)) for x in values],
    )

"""A check of a task before training on it: what the agent will get, and what is wrong with it."""

import math
import statistics
import time
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from glamor.acting.goal_sets import TOLERANCE_ROLLOUTS
from glamor.acting.isolation import MAX_PROCESSES
from glamor.acting.policies import IdlePolicy, RandomPolicy
from glamor.acting.sampler import Episode, TrajectorySampler
from glamor.config.schema import Config
from glamor.data.labels import Tolerances
from glamor.data.pictures import picture_of
from glamor.data.progress import Progress
from glamor.data.trajectory import Array, Trajectory, joined_labels
from glamor.evals.contact_sheet import COLUMNS, caption, contact_sheet
from glamor.evals.label_compare import scores_of
from glamor.evals.trial import Trial
from glamor.interfaces import Policy
from glamor.runner.probe import Probe, probe_env
from glamor.runner.samplers import make_sampler
from glamor.runner.task import make_goals, make_tolerances

SECONDS = 5  # of one core, for all rollouts; a slow environment gets fewer than training's
FEWEST_EPISODES, MOST_EPISODES = 4, 128
SHOWN_EPISODES = 4
SHORT_SHARE = 0.25  # of the horizon
EASY_SCORE = 0.5


@dataclass(frozen=True)
class Checkup:
    """The findings that `glamor check` prints."""

    probe: Probe
    lengths: list[int]  # of the random episodes
    steps_per_second: float
    ranges: dict[str, tuple[float, float]]  # of every label, in those episodes
    tolerances: Tolerances
    tolerance_rollouts: int
    goals: int
    reference_scores: dict[str, float]  # success of the random and the idle policy
    problems: list[str]
    sheet: Image.Image


def check_task(config: Config) -> Checkup:
    probe = probe_env(config)
    spaces = probe.spaces
    affordable = SECONDS / (probe.step_seconds * spaces.horizon)
    count = int(np.clip(affordable / 7, FEWEST_EPISODES, MOST_EPISODES))
    tolerance_rollouts = min(4 * count, TOLERANCE_ROLLOUTS)
    if config.goals.kind in ("terminal", "diverse", "env"):
        test = min(max(count, spaces.own_goals.tasks if spaces.own_goals else 0), config.goals.test)
        config = replace(config, goals=replace(config.goals, test=test))

    random = RandomPolicy(spaces.n_actions)
    episodes = [Episode(config.goals.seed, "check", number) for number in range(count)]
    with TrajectorySampler(config.env.make, spaces, batch_size=1) as sampler:
        rollouts = list(sampler.sample(random, episodes[:1]))  # it also makes the environment
        started = time.perf_counter()
        rollouts += sampler.sample(random, episodes[1:])
        speed = sum(map(len, rollouts[1:])) / (time.perf_counter() - started)

    references = {}
    with make_sampler(config, probe) as sampler:
        interference = sampler.interference
        sampler.can_film = False
        goals = make_goals(config, probe, sampler, "test")
        tolerances = make_tolerances(config, probe, sampler, tolerance_rollouts)
        is_own = config.goals.start == "own"
        policies: dict[str, Policy] = {"random": random, "idle": IdlePolicy()}
        for name, policy in policies.items():
            if (tolerances and goals[0].labels) or goals[0].task is not None:
                scored = goals[:: math.ceil(len(goals) / MOST_EPISODES)]
                trial = Trial(
                    name, sampler, policy, scored, tolerances, 1, config.goals.seed, is_own
                )
                scores = scores_of(trial, trial.rollouts(Progress()))
                references[name] = scores[trial.key("total_achieved")]

    values = {name: _values(rollouts, name) for name in probe.labels}
    return Checkup(
        probe=probe,
        lengths=[len(each) for each in rollouts],
        steps_per_second=speed,
        ranges={name: _range(each) for name, each in values.items()},
        tolerances=tolerances,
        tolerance_rollouts=tolerance_rollouts,
        goals=len(goals),
        reference_scores=references,
        problems=[
            *probe.warnings(),
            *_interference_problems(interference),
            # Random play seldom moves what a robot's goal is about, and labels do not score it.
            *_label_problems({x: values[x] for x in probe.scored if not spaces.own_goals}),
            *(
                f"the label {name!r} appears in some episodes only, so it cannot be scored; "
                "report it at every step"
                for name in joined_labels(rollouts).keys() - probe.labels
            ),
            *_episode_problems(rollouts, spaces.horizon),
            *(
                f"the {name} policy reaches {score:.2f} of the goals, so a score will say little; "
                "try goals.kind every, more labels or tighter tolerances"
                for name, score in references.items()
                if score >= EASY_SCORE
            ),
        ],
        sheet=_sheet(rollouts[:SHOWN_EPISODES], probe),
    )


def _values(rollouts: list[Trajectory], label: str) -> Array:
    """A label's values after every step. Resets are skipped, as they may leave it out."""
    return np.concatenate(
        [each.labels.get(label, np.full(len(each) + 1, np.nan))[1:] for each in rollouts]
    )


def _range(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (math.nan, math.nan)


def _interference_problems(interference: str) -> list[str]:
    problem = (
        f"instances in one process disturb each other ({interference}), so each gets a process and "
        f"at most {MAX_PROCESSES} episodes run at once; for speed, keep all state in the instance"
    )
    return [problem] if interference else []


def _label_problems(values: dict[str, Array]) -> list[str]:
    problems = []
    for name, each in values.items():
        if share := float(np.mean(~np.isfinite(each))):
            problems.append(
                f"the label {name!r} is NaN, infinite or missing at {share:.1%} of the steps, "
                "where it counts as missed; fix it, or leave it out of goals.labels"
            )
        elif np.ptp(each) == 0:
            problems.append(
                f"the label {name!r} is constant ({each[0]:g}) under random play, so it is always "
                "achieved; leave it out of goals.labels"
            )
    return problems


def _episode_problems(rollouts: list[Trajectory], horizon: int) -> list[str]:
    problems = []
    if (length := statistics.median(map(len, rollouts))) < SHORT_SHARE * horizon:
        problems.append(
            f"random episodes are much shorter than the horizon, {length:g} steps of {horizon}, so "
            "goals from their ends lie near the start; lower env.horizon, or try goals.kind every"
        )
    if glitches := [each.glitch for each in rollouts if each.glitch]:
        problems.append(
            f"{len(glitches)} of {len(rollouts)} random episodes gave a value that is not finite "
            f"({glitches[0]}); training discards such episodes"
        )
    if all((each.frames == each.frames[0]).all() for each in rollouts):
        problems.append(
            "the observation never changes within an episode, so nothing can be learned"
        )
    return problems


def _sheet(rollouts: list[Trajectory], probe: Probe) -> Image.Image:
    """A row for each episode, from its first frame to its last."""
    frames = np.concatenate([each.frames for each in rollouts])
    pictures, captions = [], []
    for number, rollout in enumerate(rollouts):
        for step in np.linspace(0, len(rollout), COLUMNS).round().astype(int).tolist():
            pictures.append(picture_of(rollout.frames[step], probe.spaces, frames))
            title = f"episode {number}, step {step}"
            captions.append(caption(title, rollout.as_goal(step), probe.scored))
    return contact_sheet(pictures, captions)

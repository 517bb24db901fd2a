"""A short test of the environment, before anything is written."""

import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace

import numpy as np

from glamor.acting.env_pool import Env, EnvPool, StepRequest, StepResult, attribute, picture_from
from glamor.acting.isolation import close_idle_envs
from glamor.acting.sampler import keeps_glitching
from glamor.config.schema import Config
from glamor.data.finite import frame_fault
from glamor.data.labels import EXACT, Tolerances, check_label_names
from glamor.data.matching import Use, check_goal_parts, matched, same_run
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Goal, Labels
from glamor.envs.config import GymConfig
from glamor.envs.own_goals import own_tolerances, with_own_goals
from glamor.errors import BadInput, describe
from glamor.plugins import wrap_user_errors
from glamor.runner.compatibility import check_actions, takes_continuous_actions

STEPS, USER_STEPS = 10, 200  # a user's labels may first appear late in an episode
SEEDS = 12  # that are tried for an episode without a glitch


@dataclass(frozen=True)
class Probe:
    """What a short test found out about an environment."""

    spaces: Spaces
    labels: tuple[str, ...] = ()
    scored: tuple[str, ...] = ()
    tolerances: Labels = field(default_factory=dict)  # given by the environment or the settings
    periods: Labels = field(default_factory=dict)  # of the circular labels
    listed_goals: list[Goal] = field(default_factory=list)
    action_names: list[str] = field(default_factory=list)
    step_seconds: float = 0
    obeys_seed: bool = True
    render_fault: str = ""  # the error that render() raised, if any
    own_tolerances: Tolerances = field(default_factory=dict)  # that match its own test of success
    most_instances: int = 0  # that may be open at once, if the environment sets a limit

    def warnings(self) -> list[str]:
        lines = []
        if not self.obeys_seed:
            lines.append(
                "the environment ignores its seed: the same seed and actions gave two different "
                "episodes, so runs will not repeat and an episode cannot start where its goal's "
                "did; call super().reset(seed=seed) and draw only from self.np_random"
            )
        if self.render_fault:
            lines.append(f"videos will show observations, as render() raised {self.render_fault}")
        return lines


def probe_env(
    config: Config, earlier: Spaces | None = None, use: Use | None = None, hold: int = 0
) -> Probe:
    """Test the environment. Refuses settings that do not fit it, and changed spaces."""
    goals, name = config.goals, config.env.id
    close_idle_envs()
    with wrap_user_errors(f"making {name}"):
        env = config.env.make()
    with closing(env), wrap_user_errors(name):
        spaces = config.env.spaces(env, earlier.hold if earlier else hold)
        spaces = as_configured(spaces, config, earlier)
        if goals.kind == "env":
            spaces = with_own_goals(spaces, env, name)
        if earlier:
            spaces = matched(earlier, spaces, use or same_run(name))
            check_goal_parts(earlier, spaces)
        steps = min(USER_STEPS if isinstance(config.env, GymConfig) else STEPS, spaces.horizon)
        first, second, step_seconds = _play_twice(env, spaces, steps)
        attribute(env, "check_label_sources", lambda: None)()
        labels = tuple(dict.fromkeys(label for each in first.labels for label in each))
        known, scored = labels, labels
        if first.goal:  # only what a goal's observation shows can be compared with it
            known = tuple(first.goal.labels)
            scored = tuple(x for x in known if x in labels) or known
            labels = tuple(dict.fromkeys(labels + known))
        scored = goals.labels or scored
        check_label_names(scored, known)
        check_label_names([*goals.tolerances, *goals.periods], scored)
        return Probe(
            spaces=spaces,
            labels=labels,
            scored=scored,
            tolerances=as_numbers(attribute(env, "tolerances", {}) | goals.tolerances),
            periods=as_numbers(attribute(env, "periods", {}) | goals.periods),
            listed_goals=_listed_goals(env, spaces, name) if goals.kind == "listed" else [],
            action_names=_action_names(env, spaces),
            step_seconds=step_seconds,
            obeys_seed=np.array_equal(first.frames, second.frames),
            render_fault=_render_fault(env),
            own_tolerances=own_tolerances(env, spaces, scored) if spaces.own_goals else {},
            most_instances=attribute(env, "most_instances", 0),
        )


def as_configured(spaces: Spaces, config: Config, earlier: Spaces | None) -> Spaces:
    """`spaces` with the run's memory, goal parts and kind of actions, which weights may fix."""
    is_continuous = takes_continuous_actions(config) and (not earlier or earlier.is_continuous)
    if earlier and earlier.is_continuous and not is_continuous:
        raise BadInput(
            "this agent's actions are continuous, and env.bins, beam search and the outcome "
            "model need bins; leave those out, or train anew with --env.bins 3"
        )
    if config.goals.parts:
        spaces.positions(config.goals.parts)  # refuses those that it lacks
    parts = config.goals.parts or (earlier or spaces).goal_parts
    spaces = replace(spaces, memory=config.memory, goal_parts=parts, own_goals=None)
    spaces = spaces.with_continuous_actions(is_continuous)
    check_actions(config, spaces)
    return spaces


def _play_twice(env: Env, spaces: Spaces, steps: int) -> tuple[StepResult, StepResult, float]:
    """Two plays of one episode that has no glitch, and the seconds that a step took."""
    for seed in range(SEEDS):
        (first, seconds), (second, again) = (_play(env, spaces, steps, seed) for _ in range(2))
        if not (glitch := first.glitch or second.glitch):
            return first, second, min(seconds, again)
    raise keeps_glitching(f"a random episode with reset seed {seed}, {glitch}")


def _play(env: Env, spaces: Spaces, steps: int, seed: int) -> tuple[StepResult, float]:
    pool = EnvPool(lambda: env, spaces)
    actions = np.random.default_rng(seed).integers(spaces.n_actions, size=steps)
    task = 0 if spaces.own_goals else None
    result = pool.step(0, StepRequest(actions[:0], reset_seed=seed, task=task))
    started = time.perf_counter()
    if not result.glitch:
        result.extend(pool.step(0, StepRequest(actions)))
    return result, (time.perf_counter() - started) / max(len(result.rewards), 1)


def as_numbers(values: Mapping[str, float | str]) -> Labels:
    return {label: EXACT if x == "exact" else float(x) for label, x in values.items()}


def _listed_goals(env: Env, spaces: Spaces, name: str) -> list[Goal]:
    if not (goals := attribute(env, "list_goals", list)()):
        raise BadInput(f"{name} lists no goals; set goals.kind to diverse, terminal or every")
    listed = [replace(goal, frame=spaces.frame(goal.frame, "listed goal")) for goal in goals]
    for number, goal in enumerate(listed):
        if fault := frame_fault(goal.frame):
            raise BadInput(f"in listed goal {number} of {name}, {fault}; fix list_goals()")
    return listed


def _action_names(env: Env, spaces: Spaces) -> list[str]:
    """The environment's `action_names` if it has one for each action, or else their values."""
    if spaces.action_names:
        return list(spaces.action_names)
    values = (np.ravel(spaces.env_action(n)).tolist() for n in range(spaces.n_actions))
    return [",".join(f"{float(x):.3g}" for x in each) for each in values]


def _render_fault(env: Env) -> str:
    try:
        if env.render_mode == "rgb_array":
            picture_from(env)
    except Exception as error:
        return describe(error)
    return ""

"""Fine-tuning: rehearsing the parent's data, and scoring what is left of the parent's skill."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from glamor.acting.policies import IdlePolicy
from glamor.acting.sampler import Episode
from glamor.config.identity import saved_config
from glamor.config.overrides import differences, with_dotted
from glamor.config.schema import Config
from glamor.console import say
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Trajectory
from glamor.errors import BadInput
from glamor.evals.config import LabelsConfig
from glamor.evals.label_compare import LabelCompareEval
from glamor.evals.retention import RetentionEval
from glamor.interfaces import Buffer
from glamor.runner.device import new_buffer
from glamor.runner.evaluators import Trials, schedule_of
from glamor.runner.offline import probe_run
from glamor.runner.parent import ParentCopy, open_parent, parent_episodes
from glamor.runner.probe import probe_env
from glamor.runner.samplers import make_sampler
from glamor.runs.folder import RunFolder

EPISODES_PER_FILE, MOST_REPLAYED = 16, 32
MOST_COMPARED = 200  # frames
ALIKE_SHARE = 0.25  # of the new frames; if so many could be the parent's, the worlds look alike


def rehearsal_buffer(parent: ParentCopy, config: Config, spaces: Spaces) -> Buffer:
    parent.fill(buffer := new_buffer(config, spaces, copies=2))
    if len(buffer) == 0:
        raise BadInput(f"{config.parent.path} has nothing to rehearse; give --parent.rehearsal 0")
    say(f"{config.parent.rehearsal:.0%} of each batch rehearses {len(buffer):,} earlier steps")
    return buffer


def retention_evaluator(
    parent: ParentCopy, trials: Trials, folder: RunFolder, stack: ExitStack
) -> RetentionEval | None:
    """Scores the agent on the parent's test goals, in the parent's environment."""
    config, task = trials.config, parent.task()
    scored = (each.every for each in config.evaluators.values() if isinstance(each, LabelsConfig))
    every = schedule_of("retention", config, min(scored, default=0))
    if not (every and task and task.tolerances_of("test")):
        return None
    # The parent's outcome model is of the old environment, and is not carried over.
    by_ratio = {f"{each}.planner.rank": "ratio" for each in ("evaluation", "collection")}
    was = with_dotted(replace(parent.config(), machine=config.machine), by_ratio)
    if (was.env, was.goals) == (config.env, config.goals):
        say("the environment's settings and the goals are the parent's, so both scores are one")
    sampler = stack.enter_context(make_sampler(was, probe_env(was, parent.spaces())))
    trial = Trials(was, task, sampler, trials.agent).trial("closed")
    trial.name = "closed_parent"
    return RetentionEval(LabelCompareEval(trial, every), folder.rows)


def reason_not_to_rehearse(config: Config) -> str:
    """Why the parent's data would not help the run of `config`; nothing if it would.

    It does harm where the new environment looks the same and moves differently: nothing then
    tells the model which of the two it is in. To find out, some of the parent's episodes are
    played again, from the same reset seeds, in the new environment.
    """
    probe, _ = probe_run(config)
    old = [each for file in parent_episodes(config.parent) for each in file[-EPISODES_PER_FILE:]]
    if not old:
        return "the parent had collected nothing at that step"
    if not config.has_env:
        return ""
    old = [old[n] for n in np.unique(np.linspace(0, len(old) - 1, MOST_REPLAYED).astype(int))]
    episodes = [
        Episode(
            0, "rehearsal", n, stop_after=len(actions), reset_seed=each.reset_seed, opening=actions
        )
        for n, each in enumerate(old)
        if (actions := tuple(each.actions[: probe.spaces.horizon].tolist()))
    ]
    with make_sampler(config, probe) as sampler:
        new = list(sampler.sample(IdlePolicy(), episodes))
    pairs = zip(old, new, strict=True)
    same_start = [(x, y) for x, y in pairs if np.array_equal(x.frames[0], y.frames[0])]
    was = saved_config(open_parent(config.parent))
    if same_start and probe.obeys_seed and not was.data.path:
        conflicts = not all(_agree(*pair) for pair in same_start)
    else:  # the episodes cannot be repeated, so the settings must tell
        changed = {key for key in differences(was, config) if key.startswith("env.")}
        conflicts = was.has_env and bool(changed - {"env.horizon"})
    if conflicts and _look_alike(old, new):
        return "the new environment looks like the parent's and moves differently"
    return ""


def _agree(old: Trajectory, new: Trajectory) -> bool:
    steps = min(len(old), len(new)) + 1
    return np.allclose(old.frames[:steps], new.frames[:steps], rtol=1e-4, atol=1e-6)


def _look_alike(old: Sequence[Trajectory], new: Sequence[Trajectory]) -> bool:
    """Whether many new frames are as near to an old one as those of other old episodes are."""
    known, others, seen = (_some_frames(each) for each in (old[::2], old[1::2] or old, new))
    # A feature that never moved tells the environments apart by any change at all.
    scale = np.maximum(known.std(0), 1e-4 * np.abs(known).max(0) + 1e-12)

    def distances(frames: Array) -> Array:
        return np.array([np.square((known - each) / scale).sum(1).min() for each in frames])

    return bool(np.quantile(distances(seen), ALIKE_SHARE) <= np.quantile(distances(others), 0.9))


def _some_frames(episodes: Sequence[Trajectory]) -> Array:
    frames = np.concatenate([each.frames for each in episodes])
    frames = frames[:: math.ceil(len(frames) / MOST_COMPARED)]
    return frames.reshape(len(frames), -1).astype(np.float64)

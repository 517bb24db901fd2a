"""Fine-tuning: rehearsing the parent's data, and scoring what is left of the parent's skill."""

from contextlib import ExitStack
from dataclasses import replace

from glamor.config.overrides import with_dotted
from glamor.config.schema import Config
from glamor.console import say
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.evals.config import LabelsConfig
from glamor.evals.label_compare import LabelCompareEval
from glamor.evals.retention import RetentionEval
from glamor.interfaces import Buffer
from glamor.runner.device import new_buffer
from glamor.runner.evaluators import Trials, schedule_of
from glamor.runner.parent import ParentCopy
from glamor.runner.probe import probe_env
from glamor.runner.samplers import make_sampler
from glamor.runs.folder import RunFolder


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

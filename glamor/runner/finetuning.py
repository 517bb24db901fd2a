"""What a parent adds to a run: its weights, its data to rehearse, and its goals to score."""

from contextlib import ExitStack
from dataclasses import replace

from glamor.config.overrides import with_dotted
from glamor.data.buffer import FrameBuffer
from glamor.errors import BadInput
from glamor.evals.config import LabelsConfig
from glamor.evals.label_compare import LabelCompareEval
from glamor.evals.retention import RetentionEval
from glamor.runner.device import check_buffer_fits
from glamor.runner.parent import ParentCopy
from glamor.runner.parts import Parts
from glamor.runner.probe import probe_env
from glamor.runner.samplers import make_sampler
from glamor.runner.training_parts import Training
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import agent_arrays, read_snapshot
from glamor.runs.terminal import say
from glamor.training.mixed_buffer import MixedBuffer


def add_parent(training: Training, parts: Parts, folder: RunFolder, stack: ExitStack) -> None:
    config, copy = parts.config, ParentCopy(folder.parent_directory)
    if not copy.is_whole():
        copy.write(config.parent)
    description, weights = read_snapshot(copy.snapshot)
    parts.model.load_arrays(agent_arrays(weights))

    if config.parent.rehearsal:
        check_buffer_fits(parts.model.spaces.frame_bytes, 2 * training.buffer.capacity)
        copy.fill(old := FrameBuffer(parts.model.spaces, config.buffer))
        if len(old) == 0:
            raise BadInput(
                f"{config.parent.path} has no episodes to rehearse; give --parent.rehearsal 0"
            )
        training.buffer = MixedBuffer(training.buffer, old.sample, config.parent.rehearsal)
        say(f"{config.parent.rehearsal:.0%} of each batch rehearses {len(old):,} earlier steps")

    if (task := copy.task()) and task.tolerances_of("test"):
        was = replace(copy.config(), machine=config.machine)
        # The parent's outcome model is of the old world, and is not carried over.
        was = with_dotted(was, {f"{x}.planner.rank": "ratio" for x in ("evaluation", "collection")})
        if (was.env, was.goals) == (config.env, config.goals):
            say("the environment's settings and the goals are the parent's, so both scores are one")
        sampler = stack.enter_context(make_sampler(was, probe_env(was, description.spaces)))
        trial = replace(parts, config=was, task=task, sampler=sampler).trial("closed")
        trial.name = "closed_parent"
        schedules = (x.every for x in config.evaluators.values() if isinstance(x, LabelsConfig))
        scores = LabelCompareEval(trial, min(schedules, default=config.logging.snapshot_every))
        training.evaluators["retention"] = RetentionEval(scores, folder.rows)

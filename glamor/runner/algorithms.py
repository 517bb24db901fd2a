"""What `algo` decides: the model, the buffer and the learner."""

from dataclasses import replace

from glamor.algorithms.episode_queue import EpisodeQueue
from glamor.config.schema import REWARDED, Config
from glamor.data.buffer import FrameBuffer
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.interfaces import Learner
from glamor.models.glamor_model import GlamorModel
from glamor.models.goal_model import GoalModel
from glamor.models.one_step_model import OneStepModel
from glamor.outcomes.buffer import OutcomeBuffer
from glamor.runner.compatibility import NEEDS_LABELS
from glamor.runner.device import check_buffer_fits
from glamor.runner.footprint import bytes_per_step
from glamor.runner.parts import Parts, custom_encoder
from glamor.training.collection import Collection
from glamor.training.learner import GlamorLearner


def make_model(config: Config, spaces: Spaces) -> GoalModel:
    kind = GlamorModel if config.algo == "glamor" else OneStepModel
    # Stable-Baselines3's transitions hold no clock, so those models could not learn to read one.
    model = replace(config.model, deadline=False) if config.algo in REWARDED else config.model
    return kind(spaces, model, config.seed, custom_encoder(config))


def make_buffer(config: Config, spaces: Spaces) -> FrameBuffer | EpisodeQueue:
    step_bytes = bytes_per_step(config, spaces)
    check_buffer_fits(step_bytes, config.buffer.frames(step_bytes))
    if config.algo in REWARDED:
        return EpisodeQueue(config.buffer.frames_for(spaces.horizon, step_bytes))
    return (OutcomeBuffer if config.outcome.learn else FrameBuffer)(spaces, config.buffer)


def make_learner(parts: Parts, source: Collection, buffer: FrameBuffer | EpisodeQueue) -> Learner:
    config, model, compute = parts.config, parts.model, parts.compute
    if isinstance(buffer, FrameBuffer):
        return GlamorLearner(model, config.optimiser, compute, config.logging.gradients)

    from glamor.algorithms.sb3_learners import DqnLearner, PpoLearner
    from glamor.algorithms.sb3_task import RewardedTask

    if not (tolerances := parts.task.tolerances_of("train")):
        raise BadInput(NEEDS_LABELS.format(config.algo, "the training goals have"))
    assert isinstance(model, OneStepModel)
    task = RewardedTask(model.spaces, tolerances, config.sb3, source.goal)
    kind = DqnLearner if config.algo == "dqn-her" else PpoLearner
    return kind(model, task, buffer, config.loop, config.optimiser, compute)

"""What `algo` decides: the model, the buffer and the learner."""

from importlib.util import find_spec

from glamor.data.buffer import FrameBuffer
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.experiments.config import REWARDED, Config
from glamor.experiments.footprint import bytes_per_step
from glamor.experiments.machine import check_buffer_fits
from glamor.experiments.parts import Parts, custom_encoder
from glamor.interfaces import Learner
from glamor.models.glamor_model import GlamorModel
from glamor.models.goal_model import GoalModel
from glamor.models.one_step_model import OneStepModel
from glamor.training.collection import Collection
from glamor.training.inbox import Inbox
from glamor.training.learner import GlamorLearner


def make_model(config: Config, spaces: Spaces) -> GoalModel:
    kind = GlamorModel if config.algo == "glamor" else OneStepModel
    return kind(spaces, config.model, config.seed, custom_encoder(config))


def make_buffer(config: Config, spaces: Spaces) -> FrameBuffer | Inbox:
    step_bytes = bytes_per_step(config, spaces)
    check_buffer_fits(step_bytes, config.buffer.frames(step_bytes))
    if config.algo not in REWARDED:
        return FrameBuffer(spaces, config.buffer)
    if not find_spec("stable_baselines3"):
        raise BadInput(
            f"{config.algo} needs the `baselines` extra; "
            "run `pip install '.[baselines]'` in glamor's folder"
        )
    return Inbox(config.buffer.frames_for(spaces.horizon, step_bytes))


def make_learner(parts: Parts, source: Collection, buffer: FrameBuffer | Inbox) -> Learner:
    config, model, compute = parts.config, parts.model, parts.compute
    if isinstance(buffer, FrameBuffer):
        return GlamorLearner(model, config.optimiser, compute, config.logging.gradients)

    from glamor.training.sb3_learners import DqnLearner, PpoLearner
    from glamor.training.sb3_task import RewardedTask

    if not (tolerances := parts.task.tolerances_of("train")):
        raise BadInput(
            f"{config.algo} is rewarded by labels, and the training goals have none; "
            "give labels, or train glamor or gcsl"
        )
    exploring = config.collection
    is_on_policy = exploring.planner.temperature == 1 and exploring.policy == "closed"
    if config.algo == "ppo" and (
        exploring.epsilon.start or exploring.epsilon.end or not is_on_policy
    ):
        raise BadInput(
            "ppo learns only from its own policy; "
            "leave collection.epsilon, collection.policy and its planner's temperature as they are"
        )
    assert isinstance(model, OneStepModel)
    task = RewardedTask(model.spaces, tolerances, config.sb3, source.goal)
    kind = DqnLearner if config.algo == "dqn-her" else PpoLearner
    return kind(model, task, buffer, config.loop, config.optimiser, compute)

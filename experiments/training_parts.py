"""What the loop of a run is handed. Each optional feature adds to it or wraps a part of it."""

from dataclasses import dataclass, field, replace

from glamor.data.buffer import FrameBuffer
from glamor.evals.novelty_sheet import NoveltySheet
from glamor.experiments.algorithms import make_learner
from glamor.experiments.parts import Parts
from glamor.interfaces import Buffer, Evaluator, Learner, TrajectorySource
from glamor.logs.replay import LogCopy, Replay
from glamor.runs.snapshots import WeightSnapshots
from glamor.training.collection import Collection, Succession
from glamor.training.exploration import NoveltyLearner, StoredGoals
from glamor.training.held_out import HeldOutLosses
from glamor.training.inbox import Inbox
from glamor.training.side_learners import Learners


@dataclass
class Training:
    source: TrajectorySource
    buffer: Buffer
    agent_learner: Learner
    evaluators: dict[str, Evaluator]
    side_learners: dict[str, Learner] = field(default_factory=dict)

    @property
    def learner(self) -> Learner:
        return Learners(self.agent_learner, self.side_learners)


def make_training(parts: Parts, buffer: FrameBuffer | Inbox, log: LogCopy) -> Training:
    config, collection = parts.config, parts.source()
    learner = make_learner(parts, collection, buffer)
    training = Training(collection, buffer, learner, parts.evaluators())
    if isinstance(buffer, FrameBuffer):
        if config.exploration.goals != "off" and config.collects:
            _add_exploration(training, parts, collection, buffer)
        if config.data.path:
            _add_log(training, parts, log)
    planner, every = config.evaluation.planner, config.logging.snapshot_every
    training.evaluators["weight snapshots"] = WeightSnapshots(parts.model, planner, every)
    return training


def _add_exploration(
    training: Training, parts: Parts, collection: Collection, buffer: FrameBuffer
) -> None:
    config, novelty = parts.config, None
    if config.exploration.goals == "novel":
        training.side_learners["novelty"] = learner = NoveltyLearner(parts.model, parts.compute)
        novelty, every = learner.novelty, config.logging.snapshot_every
        training.evaluators["novelty sheet"] = NoveltySheet(buffer, novelty, every)
    goals = StoredGoals(buffer, config.exploration, novelty, config.seed)
    training.source = replace(collection, other_goals=goals)


def _add_log(training: Training, parts: Parts, log: LogCopy) -> None:
    config, model = parts.config, parts.model
    losses = HeldOutLosses(log.held_out(), config.buffer, model, parts.compute)
    steps_per_round = config.collection.episodes_per_round * model.spaces.horizon
    replay, online_from = Replay(log, steps_per_round, losses, config.seed), config.data.online_from
    training.source = Succession(replay, training.source, online_from) if online_from else replay

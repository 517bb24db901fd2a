"""What the loop of a run is handed. Each optional feature adds to it or wraps a part of it."""

import math
from dataclasses import dataclass, field, replace

from glamor.algorithms.episode_queue import EpisodeQueue
from glamor.config.schema import Config
from glamor.data.buffer import FrameBuffer
from glamor.datasets.replay import DatasetCopy, Replay
from glamor.evals.novelty_sheet import NoveltySheet
from glamor.evals.trial import Trial
from glamor.interfaces import Buffer, Evaluator, Learner, Saver, TrajectorySource
from glamor.outcomes.buffer import OutcomeBuffer
from glamor.outcomes.learner import OutcomeLearner
from glamor.outcomes.predictor import OutcomePredictor
from glamor.runner.algorithms import make_learner
from glamor.runner.parts import Parts
from glamor.training.collection import Collection, SwitchingSource
from glamor.training.exploration import NoveltyLearner, NoveltySampler, StoredGoals
from glamor.training.held_out import HeldOutLosses
from glamor.training.loop import BatchTrainGLAMOR
from glamor.training.mixed_buffer import MixedBuffer
from glamor.training.reporter import Reporter
from glamor.training.side_learners import Learners

CALIBRATION_EPISODES = 250


@dataclass
class Training:
    source: TrajectorySource
    buffer: Buffer
    agent_learner: Learner
    evaluators: dict[str, Evaluator]
    side_learners: dict[str, Learner] = field(default_factory=dict)

    def loop(self, reporter: Reporter, config: Config, saver: Saver | None) -> BatchTrainGLAMOR:
        learner = Learners(self.agent_learner, self.side_learners)
        return BatchTrainGLAMOR(
            self.source, self.buffer, learner, reporter, config.loop, saver, config.seed
        )


def make_training(parts: Parts, buffer: FrameBuffer | EpisodeQueue) -> Training:
    config, collection = parts.config, parts.source()
    learner = make_learner(parts, collection, buffer)
    training = Training(collection, buffer, learner, parts.evaluators())
    if config.exploration.goals != "off" and config.collects and isinstance(buffer, FrameBuffer):
        _add_exploration(training, parts, collection, buffer)
    if parts.predictor and isinstance(buffer, OutcomeBuffer):
        _add_outcome(training, parts, parts.predictor, buffer)
    return training


def _add_outcome(
    training: Training, parts: Parts, predictor: OutcomePredictor, buffer: OutcomeBuffer
) -> None:
    from glamor.evals.outcome_eval import OutcomeEval

    config, reliance = parts.config, parts.reliance
    buffer.keep_labels(predictor.outcome.tolerances)
    learner = OutcomeLearner(predictor, buffer, config.optimiser.rate_share, config.seed)
    training.side_learners["outcome"] = learner
    if reliance:
        trial = _calibration_trial(parts) if config.has_env else None
        every = config.logging.snapshot_every
        training.evaluators["outcome model"] = OutcomeEval(predictor, reliance, trial, every)


def _calibration_trial(parts: Parts) -> Trial:
    """Plans played whole, often enough to fill a calibration plot's bins."""
    config, needed = parts.config, math.ceil(CALIBRATION_EPISODES / len(parts.task.goals["test"]))
    repeats = max(config.evaluation.episodes_per_goal, needed)
    config = replace(config, evaluation=replace(config.evaluation, episodes_per_goal=repeats))
    return replace(parts, config=config).trial("open")


def _add_exploration(
    training: Training, parts: Parts, collection: Collection, buffer: FrameBuffer
) -> None:
    config, novelty = parts.config, None
    if config.exploration.goals == "novel":
        training.side_learners["novelty"] = learner = NoveltyLearner(parts.model, parts.compute)
        novelty, every = learner.novelty, config.logging.snapshot_every
        training.evaluators["novelty sheet"] = NoveltySheet(buffer, novelty, every)
        ways = NoveltySampler(buffer, novelty)
        training.buffer = MixedBuffer(buffer, ways.sample, config.exploration.batch_share)
    goals = StoredGoals(buffer, config.exploration, novelty, config.seed)
    training.source = replace(collection, other_goals=goals)


def add_log(training: Training, parts: Parts, log: DatasetCopy) -> None:
    config, model = parts.config, parts.model
    losses = HeldOutLosses(log.held_out(), config.buffer, model, parts.compute)
    steps_per_round = config.collection.episodes_per_round * model.spaces.horizon
    replay, online_from = Replay(log, steps_per_round, losses, config.seed), config.data.online_from
    training.source = (
        SwitchingSource(replay, training.source, online_from) if online_from else replay
    )

"""DQN, SAC and TD3 with hindsight replay, and PPO: Stable-Baselines3's, rewarded by the labels."""

from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

from glamor.algorithms.algorithm import Algorithm, LearnerParts
from glamor.errors import BadInput

if TYPE_CHECKING:
    from glamor.config.schema import Config
    from glamor.data.spaces import Spaces
    from glamor.interfaces import Buffer, Learner
    from glamor.models.goal_model import EncoderFactory, GoalModel


class _StableBaselines(Algorithm):
    needs_labels = True
    learns_from_segments = False
    learner: ClassVar[str]  # its class in sb3_learners, which imports torch

    def defaults(self, preset: str) -> dict[str, Any]:
        return {
            "collection.policy": "closed",
            "evaluation.planner.temperature": 0,
            "exploration.goals": "off",
        }

    def check(self, config: "Config") -> None:
        if not find_spec("stable_baselines3"):
            raise BadInput(
                f"{config.algo} needs the `baselines` extra; "
                "run `pip install -e '.[baselines]'` in glamor's folder"
            )

    def make_model(
        self, config: "Config", spaces: "Spaces", encoder: "EncoderFactory | None"
    ) -> "GoalModel":
        # Its transitions hold no clock, so the model could not learn to read one.
        timeless = replace(config, model=replace(config.model, deadline=False))
        return super().make_model(timeless, spaces, encoder)

    def make_buffer(self, config: "Config", spaces: "Spaces") -> "Buffer":
        from glamor.algorithms.episode_queue import EpisodeQueue

        return EpisodeQueue(config.buffer.frames_for(spaces.horizon, self.bytes_per_step(spaces)))

    def make_learner(self, parts: LearnerParts) -> "Learner":
        from glamor.algorithms import sb3_learners

        learner: Learner = getattr(sb3_learners, self.learner)(parts)
        return learner


class _HindsightReplay(_StableBaselines):
    def defaults(self, preset: str) -> dict[str, Any]:
        shared = {"buffer.max_gigabytes": 4, "optimiser.learning_rate": 1e-3}
        return super().defaults(preset) | shared

    def bytes_per_step(self, spaces: "Spaces") -> int:
        # Hindsight replay keeps a state and two goals from before each step, and from after it.
        return spaces.array_bytes * 2 * (spaces.stack + 2)


class DQNHER(_HindsightReplay):
    """Deep Q-learning with hindsight experience replay, with future goals."""

    learner = "DqnLearner"

    def defaults(self, preset: str) -> dict[str, Any]:
        everywhere = {
            "collection.planner.temperature": 0,
            "collection.epsilon.end": 0.5,
            "loop.batch_size": 128,
            "loop.replay_ratio": 8,
            "optimiser.max_gradient_norm": 10,
            "sb3.target_every": 25,
        }
        tuned = {
            "gridworld": {
                "collection.epsilon.end": 0.3,
                "loop.replay_ratio": 16,
                "optimiser.learning_rate": 5e-3,
                "sb3.target_every": 5,
                "sb3.gamma": 0.9,
            },
            "maze": {
                "collection.episodes_per_round": 32,
                "optimiser.learning_rate": 2e-3,
                "optimiser.rate_share.from_step": 20_000,
                "optimiser.rate_share.to_step": 100_000,
                "optimiser.rate_share.end": 0.05,
                "sb3.gamma": 0.9,
            },
        }
        return super().defaults(preset) | everywhere | tuned.get(preset, {})


class _ActorCritic(_HindsightReplay):
    continuous_actions = True
    discrete_actions = False

    def defaults(self, preset: str) -> dict[str, Any]:
        everywhere = {"loop.batch_size": 256, "loop.replay_ratio": 32}
        # The RL Zoo's settings for Fetch: an MLP on normalised observations, and an update a step.
        fetch = {
            "model.encoder": "none",
            "model.relative": False,
            "model.mixer_hidden": 256,
            "model.context": 256,
            "collection.episodes_per_round": 2,
            "loop.replay_ratio": 256,
            "loop.min_step_learn": 1000,
            "optimiser.rate_share.end": 1,
        }
        return super().defaults(preset) | everywhere | (fetch if preset == "robotics" else {})


class SACHER(_ActorCritic):
    """Soft actor-critic with hindsight experience replay, with future goals."""

    learner = "SacLearner"

    @property
    def model(self) -> "type[GoalModel]":
        from glamor.models.one_step_model import SquashedModel

        return SquashedModel

    def defaults(self, preset: str) -> dict[str, Any]:
        own_noise = {"collection.planner.temperature": 1, "collection.noise": 0}
        return super().defaults(preset) | own_noise


class TD3HER(_ActorCritic):
    """Twin delayed DDPG with hindsight experience replay, with future goals."""

    learner = "Td3Learner"

    def defaults(self, preset: str) -> dict[str, Any]:
        added_noise = {"collection.planner.temperature": 0, "collection.noise": 0.2}
        return super().defaults(preset) | added_noise


class PPO(_StableBaselines):
    """Proximal policy optimisation."""

    learner = "PpoLearner"

    def defaults(self, preset: str) -> dict[str, Any]:
        everywhere = {
            "collection.planner.temperature": 1,
            "collection.epsilon.start": 0,
            "collection.epsilon.end": 0,
            "buffer.capacity": 25_000,
            "loop.min_step_learn": 1,
            "loop.replay_ratio": 4,
            "optimiser.learning_rate": 3e-4,
            "optimiser.max_gradient_norm": 0.5,
        }
        tuned: dict[str, dict[str, Any]] = {
            "gridworld": {
                "model.encoder": "none",
                "model.relative": False,
                "model.mixer_hidden": 128,
                "model.context": 128,
                "loop.replay_ratio": 10,
                "optimiser.learning_rate": 2e-3,
                "sb3.gamma": 0.9,
            },
            "maze": {"collection.episodes_per_round": 32},
        }
        return super().defaults(preset) | everywhere | tuned.get(preset, {})

    def check(self, config: "Config") -> None:
        super().check(config)
        collection = config.collection
        is_own = collection.planner.temperature == 1 and collection.policy == "closed"
        if collection.epsilon.start or collection.epsilon.end or not is_own:
            raise BadInput(
                f"{config.algo} learns only from its own policy; leave collection.epsilon, "
                "collection.policy and its planner's temperature as they are"
            )

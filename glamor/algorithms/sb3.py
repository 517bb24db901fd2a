"""DQN with hindsight replay and PPO, from Stable-Baselines3, rewarded by the labels."""

from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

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


class DQNHER(_StableBaselines):
    """Deep Q-learning with hindsight experience replay, with future goals."""

    def defaults(self, preset: str) -> dict[str, Any]:
        everywhere = {
            "collection.planner.temperature": 0,
            "collection.epsilon.end": 0.5,
            "buffer.max_gigabytes": 4,
            "loop.batch_size": 128,
            "loop.replay_ratio": 8,
            "optimiser.learning_rate": 1e-3,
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

    def bytes_per_step(self, spaces: "Spaces") -> int:
        # Hindsight replay keeps a state and two goals from before each step, and from after it.
        return spaces.frame_bytes * 2 * (spaces.stack + 2)

    def make_learner(self, parts: LearnerParts) -> "Learner":
        from glamor.algorithms.sb3_learners import DqnLearner

        return DqnLearner(parts)


class PPO(_StableBaselines):
    """Proximal policy optimisation."""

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

    def make_learner(self, parts: LearnerParts) -> "Learner":
        from glamor.algorithms.sb3_learners import PpoLearner

        return PpoLearner(parts)

"""The record that says what an algorithm is. glamor's own and a user's both subclass it."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from glamor.errors import BadInput
from glamor.settings import Settings

if TYPE_CHECKING:  # torch loads only when a part is made, so that `--help` answers at once
    from collections.abc import Callable

    from glamor.acting.config import PlannerConfig
    from glamor.acting.predictor import Predictor
    from glamor.config.schema import Config
    from glamor.data.labels import Tolerances
    from glamor.data.spaces import Spaces
    from glamor.data.trajectory import Goal
    from glamor.interfaces import Buffer, Learner, Planner
    from glamor.models.compute import Compute
    from glamor.models.goal_model import EncoderFactory, GoalModel


@dataclass(frozen=True)
class LearnerParts:
    """What a learner is made from."""

    config: "Config"
    model: "GoalModel"
    buffer: "Buffer"
    compute: "Compute"
    tolerances: "Tolerances"  # of the training goals' labels; empty if they have none
    goal_of: "Callable[[int], Goal]"  # the goal of the training episode with that number


@dataclass(frozen=True)
class Algorithm(Settings):
    """A model, and how it is trained and acts. The fields of a subclass are its `--options.*`.

    This base class trains a `OneStepModel` on hindsight segments and acts closed loop.
    """

    plans_sequences: ClassVar[bool] = False  # if so, it can stop early and play open loop
    continuous_actions: ClassVar[bool] = False  # if not, a Box is rounded to `env.bins` values
    discrete_actions: ClassVar[bool] = True  # if not, they are refused
    needs_labels: ClassVar[bool] = False  # it is rewarded by the labels
    learns_from_segments: ClassVar[bool] = True  # as datasets, novelty and fine-tuning need

    @property
    def model(self) -> "type[GoalModel]":
        """The class of its model, which defines the losses."""
        from glamor.models.one_step_model import OneStepModel

        return OneStepModel

    def defaults(self, preset: str) -> dict[str, Any]:
        """The algorithm's changes to the named preset, by dotted key. Flags and files win."""
        return {
            "collection.policy": "closed",
            # Collecting greedily, a policy soon imitates its own habits.
            "collection.planner.temperature": 1,
            "evaluation.planner.temperature": 0,
            "buffer.lengths.zero_share": 0,
        }

    def check(self, config: "Config") -> None:
        """Raise `BadInput` if it cannot run with these settings."""

    def saved_options(self) -> dict[str, Any]:
        """The options to save. A file cannot hold None, so such an option is left out."""
        options, plain = asdict(self), type(self)()
        if lost := [k for k, x in options.items() if x is None and getattr(plain, k) is not None]:
            raise BadInput(
                f"options.{lost[0]} is None, which can be saved only if it is the default"
            )
        return {name: value for name, value in options.items() if value is not None}

    def make_model(
        self, config: "Config", spaces: "Spaces", encoder: "EncoderFactory | None"
    ) -> "GoalModel":
        return self.model(spaces, config.model, config.seed, encoder, self)

    def bytes_per_step(self, spaces: "Spaces") -> int:
        """The most memory that its buffer takes for one step."""
        return spaces.frame_bytes

    def make_buffer(self, config: "Config", spaces: "Spaces") -> "Buffer":
        from glamor.data.buffer import FrameBuffer

        return FrameBuffer(spaces, config.buffer)

    def make_learner(self, parts: LearnerParts) -> "Learner":
        from glamor.training.learner import GlamorLearner

        config = parts.config
        return GlamorLearner(parts.model, config.optimiser, parts.compute, config.logging.gradients)

    def make_planner(
        self, model: Any, config: "PlannerConfig", compute: "Compute", predictor: "Predictor | None"
    ) -> "Planner":
        from glamor.acting.one_step import OneStepPlanner

        method = "draw_action" if model.spaces.is_continuous else "action_scores"
        if not hasattr(model, method):
            raise BadInput(
                f"{type(self).__name__} needs {method}, and {type(model).__name__} has none; "
                "write that method, or for a GlamorModel subclass glamor.GLAMOR"
            )
        return OneStepPlanner(model, config, compute)

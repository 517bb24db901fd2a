"""GLAMOR and GCSL: supervised learning on hindsight segments, with no reward."""

from typing import TYPE_CHECKING, Any

from glamor.algorithms.algorithm import Algorithm
from glamor.errors import BadInput

if TYPE_CHECKING:
    from glamor.acting.config import PlannerConfig
    from glamor.acting.predictor import Predictor
    from glamor.interfaces import Planner
    from glamor.models.compute import Compute
    from glamor.models.goal_model import GoalModel


class GLAMOR(Algorithm):
    """Plans action sequences by the ratio of an inverse model to an action prior."""

    plans_sequences = continuous_actions = True

    @property
    def model(self) -> "type[GoalModel]":
        from glamor.models.glamor_model import GlamorModel

        return GlamorModel

    def defaults(self, preset: str) -> dict[str, Any]:
        return {}  # the presets are tuned for it

    def make_planner(
        self, model: Any, config: "PlannerConfig", compute: "Compute", predictor: "Predictor | None"
    ) -> "Planner":
        from glamor.acting.continuous import ContinuousPlanner
        from glamor.acting.planners import SEARCHES

        if not hasattr(model, "decoder"):
            raise BadInput(
                f"{type(self).__name__} plans sequences, and {type(model).__name__} is no "
                "GlamorModel; to act on action_scores, subclass glamor.Algorithm"
            )
        if model.spaces.is_continuous:
            return ContinuousPlanner(model, config, compute)
        return SEARCHES[config.search](model, config, compute, predictor)


class GCSL(Algorithm):
    """Goal-conditioned supervised learning (Ghosh et al. 2021): imitates each first action."""

    continuous_actions = True

    def defaults(self, preset: str) -> dict[str, Any]:
        tuned = {
            "atari": {
                "buffer.lengths.geometric_share": 0.7,
                "buffer.lengths.geometric_mean": 2.5,
                "collection.epsilon.end": 0,
                "evaluation.planner.temperature": 0.3,
            }
        }
        return super().defaults(preset) | tuned.get(preset, {})

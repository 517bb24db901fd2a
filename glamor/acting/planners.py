"""The planner that a model and a config call for."""

from glamor.acting.beam import BeamPlanner
from glamor.acting.config import PlannerConfig
from glamor.acting.one_step import OneStepPlanner
from glamor.acting.sampling import CrossEntropyPlanner, SamplingPlanner
from glamor.acting.search import Search
from glamor.interfaces import Planner
from glamor.models.compute import Compute
from glamor.models.glamor_model import GlamorModel
from glamor.models.goal_model import GoalModel
from glamor.models.one_step_model import OneStepModel
from glamor.outcomes.predictor import OutcomePredictor

_SEARCHES: dict[str, type[Search]] = {
    "sampling": SamplingPlanner,
    "cem": CrossEntropyPlanner,
    "beam": BeamPlanner,
}


def make_planner(
    model: GoalModel,
    config: PlannerConfig,
    compute: Compute,
    predictor: OutcomePredictor | None = None,
) -> Planner:
    if isinstance(model, OneStepModel):
        return OneStepPlanner(model, config, compute)
    assert isinstance(model, GlamorModel)
    return _SEARCHES[config.search](model, config, compute, predictor)

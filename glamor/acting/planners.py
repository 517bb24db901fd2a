"""The planner that a model and a config call for."""

from glamor.acting.config import PlannerConfig
from glamor.acting.one_step import OneStepPlanner
from glamor.acting.planner import SamplingPlanner
from glamor.interfaces import Planner
from glamor.models.compute import Compute
from glamor.models.glamor_model import GlamorModel
from glamor.models.goal_model import GoalModel
from glamor.models.one_step_model import OneStepModel


def make_planner(model: GoalModel, config: PlannerConfig, compute: Compute) -> Planner:
    if isinstance(model, OneStepModel):
        return OneStepPlanner(model, config, compute)
    assert isinstance(model, GlamorModel)
    return SamplingPlanner(model, config, compute)

"""GLAMOR's planners, by the name that `planner.search` gives."""

from glamor.acting.beam import BeamPlanner
from glamor.acting.sampling import CrossEntropyPlanner, SamplingPlanner
from glamor.acting.search import Search

SEARCHES: dict[str, type[Search]] = {
    "sampling": SamplingPlanner,
    "cem": CrossEntropyPlanner,
    "beam": BeamPlanner,
}

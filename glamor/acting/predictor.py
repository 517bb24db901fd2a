"""What planners and the agent may ask of a model that predicts where plans lead."""

from collections.abc import Sequence
from typing import Protocol

from glamor.acting.config import PlannerConfig
from glamor.acting.prefixes import Prefixes
from glamor.data.labels import Tolerances
from glamor.data.situation import Situations
from glamor.data.trajectory import Array
from glamor.models.decoder import IncrementalDecoder


class Predictor(Protocol):
    """The outcome model's interface."""

    @property
    def steps(self) -> int:
        """The longest plan that it can judge."""

    @property
    def tolerances(self) -> Tolerances:
        """The labels that it predicts, with their tolerances."""

    def success_probabilities(self, situations: Situations, plans: Sequence[Array]) -> Array:
        """The probability that each plan ends on its goal."""

    def returns(self, situations: Situations, plans: Sequence[Array]) -> Array:
        """The expected sum of rewards of each plan."""

    def prefixes(
        self, decoder: IncrementalDecoder, config: PlannerConfig, situations: Situations
    ) -> Prefixes:
        """Empty plans for a search to grow, ranked by `config.rank`."""

"""The planner's settings."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from glamor.settings import Settings, setting


@dataclass(frozen=True)
class PlannerConfig(Settings):
    """How a planner searches for plans and scores them."""

    samples: int = setting(
        32,
        "Candidate plans: the number drawn at a time, or the width of the beam.",
        ge=1,
        le=100_000,
    )
    temperature: float = setting(
        1.0, "Temperature of the softmax that draws actions; 0 is greedy.", ge=0
    )
    gamma: float = setting(0.99, "Discount per action; lower prefers shorter plans.", gt=0, le=1)
    prior_weight: float = setting(
        1.0, "Weight of the action prior in a plan's score; 0 ignores it.", ge=0
    )
    inverse_floor: float = setting(
        0.1,
        "Skip actions whose probability under the inverse model is below this share of the best's.",
        ge=0,
        le=1,
    )
    prior_floor: float = setting(
        0.05,
        "Skip actions whose probability under the prior is below this share of the best's.",
        ge=0,
        le=1,
    )
    foresight: float = setting(
        1.0, "Discount on the scores of a plan's later actions; lower suits replanning.", gt=0, le=1
    )
    search: Literal["sampling", "cem", "beam"] = setting(
        "sampling", "How plans are found: sampling, the cross-entropy method, or beam search."
    )
    depth: int = setting(0, "A closed loop looks at most this many actions ahead; 0 for all.", ge=0)
    rounds: int = setting(3, "Iterations of the cross-entropy method.", ge=1, le=1000)
    elite_share: float = setting(
        0.25, "Share of the samples that the cross-entropy method fits to.", gt=0, le=1
    )
    open_samples: int = setting(
        0,
        "Candidate plans when a plan is played open loop; 0 for as many as `samples`.",
        ge=0,
        le=100_000,
    )
    rank: Literal["ratio", "success", "reward"] = setting(
        "ratio",
        "What plans are ranked by: GLAMOR's ratio, or the outcome model's success or reward.",
    )
    stops: bool = setting(
        True, "Let the agent stop at its goal; if not, it acts until the episode ends."
    )

    def to_the_end(self) -> Self:
        """These settings for a plan that is played open loop, to its end."""
        return replace(self, depth=0, samples=self.open_samples or self.samples)

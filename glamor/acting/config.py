"""The planner's settings, apart from the planner so that reading a config needs no torch."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from glamor.settings import Settings, setting


@dataclass(frozen=True)
class PlannerConfig(Settings):
    samples: int = setting(32, "Sequences drawn in a round, or the beam's width.", ge=1, le=100_000)
    temperature: float = setting(1.0, "Of the softmax that draws actions; 0 is greedy.", ge=0)
    gamma: float = setting(0.99, "Discount per action; lower prefers shorter plans.", gt=0, le=1)
    prior_weight: float = setting(1.0, "How much of the prior's log-probability to subtract.", ge=0)
    inverse_floor: float = setting(
        0.1, "Exclude tokens under this share of the inverse model's likeliest.", ge=0, le=1
    )
    prior_floor: float = setting(
        0.05, "Exclude actions under this share of the prior's likeliest.", ge=0, le=1
    )
    foresight: float = setting(
        1.0, "Each token counts this much of the one before; lower suits replanning.", gt=0, le=1
    )
    search: Literal["sampling", "cem", "beam"] = setting(
        "sampling", "sampling, cem (the cross-entropy method) or beam."
    )
    depth: int = setting(0, "A closed loop looks at most this many actions ahead; 0 for all.", ge=0)
    rounds: int = setting(3, "Of cem.", ge=1, le=1000)
    elite_share: float = setting(0.25, "Share of cem's samples that it learns from.", gt=0, le=1)
    open_samples: int = setting(
        0, "`samples` for a plan that is played whole; 0 for the same.", ge=0, le=100_000
    )
    rank: Literal["ratio", "success", "reward"] = setting(
        "ratio", "Plans go by the ratio, or by the outcome model's predicted success or reward."
    )

    def to_the_end(self) -> Self:
        """For plans that are played whole."""
        return replace(self, depth=0, samples=self.open_samples or self.samples)

"""The planner's settings, apart from the planner so that reading a config needs no torch."""

from dataclasses import dataclass

from glamor.settings import Settings, setting


@dataclass(frozen=True)
class PlannerConfig(Settings):
    samples: int = setting(32, "Action sequences drawn for each plan.", ge=1, le=100_000)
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

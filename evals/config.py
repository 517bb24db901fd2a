"""The settings of each kind of evaluator. Reading them imports no evaluator."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import Discriminator

from glamor.settings import Settings, setting

PolicyName: TypeAlias = Literal["closed", "open", "random", "idle"]
GoalsName: TypeAlias = Literal["test", "train"]


@dataclass(frozen=True)
class _TrialConfig(Settings):
    every: int = setting(10_000, "Steps between evaluations.", ge=1)
    policy: PolicyName = setting("closed", "Closed loop, open loop, random or idle.")
    goals: GoalsName = setting("test", "The evaluation goals, or the training goals.")


@dataclass(frozen=True)
class LabelsConfig(_TrialConfig):
    kind: Literal["labels"] = setting("labels", "Compares final labels with the goal's.")


@dataclass(frozen=True)
class VideoConfig(_TrialConfig):
    kind: Literal["video"] = setting("video", "Films episodes beside their goals.")
    episodes: int = setting(8, "Episodes in the video.", ge=1, le=1000)


@dataclass(frozen=True)
class OffConfig(Settings):
    kind: Literal["off"] = setting("off", "Switches one of a preset's evaluators off.")


EvaluatorConfig: TypeAlias = Annotated[
    LabelsConfig | VideoConfig | OffConfig, Discriminator("kind")
]

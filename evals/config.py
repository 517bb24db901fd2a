"""The settings of each kind of evaluator. Reading them imports no evaluator."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Discriminator, Tag

from glamor.plugins import check_choice, is_plugin
from glamor.settings import Settings, setting

POLICIES = ("closed", "open", "random", "idle")
GoalsName: TypeAlias = Literal["test", "train"]


@dataclass(frozen=True)
class ScheduledConfig(Settings):
    every: int = setting(10_000, "Steps between evaluations.", ge=1)


@dataclass(frozen=True)
class CoverageConfig(ScheduledConfig):
    kind: Literal["coverage"] = setting("coverage", "Counts the places that the buffer holds.")


@dataclass(frozen=True)
class TrialConfig(ScheduledConfig):
    policy: str = setting("closed", "closed (loop), open (loop), random, idle or module:Name.")
    goals: GoalsName = setting("test", "The evaluation goals, or the training goals.")

    def __post_init__(self) -> None:
        check_choice("policy", self.policy, POLICIES)


@dataclass(frozen=True)
class LabelsConfig(TrialConfig):
    kind: Literal["labels"] = setting("labels", "Compares final labels with the goal's.")


@dataclass(frozen=True)
class VideoConfig(TrialConfig):
    kind: Literal["video"] = setting("video", "Films episodes beside their goals.")
    episodes: int = setting(8, "Episodes in the video.", ge=1, le=1000)


@dataclass(frozen=True)
class ReviewConfig(TrialConfig):
    kind: Literal["review"] = setting("review", "Explains failures, for the report and W&B.")
    episodes: int = setting(12, "Episodes that can be played, the worst first.", ge=1, le=1000)
    retries: int = setting(4, "Failures to retry with a larger search; more if it helps.", ge=0)


@dataclass(frozen=True)
class CustomConfig(TrialConfig):
    kind: str = setting("", "Your own evaluator, as module:Name.")
    options: dict[str, Any] = setting({}, "Its further keyword arguments.")


@dataclass(frozen=True)
class OffConfig(Settings):
    kind: Literal["off"] = setting("off", "Switches one of a preset's evaluators off.")


def _tag(value: Any) -> str | None:
    kind = value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)
    return None if kind is None else "module:Name" if is_plugin(str(kind)) else str(kind)


EvaluatorConfig: TypeAlias = Annotated[
    Annotated[LabelsConfig, Tag("labels")]
    | Annotated[VideoConfig, Tag("video")]
    | Annotated[ReviewConfig, Tag("review")]
    | Annotated[CoverageConfig, Tag("coverage")]
    | Annotated[OffConfig, Tag("off")]
    | Annotated[CustomConfig, Tag("module:Name")],
    Discriminator(_tag),
]

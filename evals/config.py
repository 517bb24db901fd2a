"""The settings of each kind of evaluator. Reading them imports no evaluator."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, get_args

from pydantic import Discriminator, Tag

from glamor.plugins import check_choice, is_plugin
from glamor.settings import Settings, setting

POLICIES = ("closed", "open", "random", "idle")
Feature: TypeAlias = Literal["novelty", "outcome", "retention", "adaptation"]
GoalsName: TypeAlias = Literal["test", "train"]


@dataclass(frozen=True)
class ScheduledConfig(Settings):
    """The base of the settings of evaluators that run every so many steps."""

    every: int = setting(10_000, "Steps between evaluations.", ge=1)


@dataclass(frozen=True)
class CoverageConfig(ScheduledConfig):
    """The settings of the evaluator that counts the distinct places in the buffer."""

    kind: Literal["coverage"] = setting(
        "coverage", "An evaluator that counts the distinct places in the buffer."
    )


@dataclass(frozen=True)
class TrialConfig(ScheduledConfig):
    """The base of the settings of evaluators that play a policy on a goal set."""

    policy: str = setting(
        "closed",
        "The policy to evaluate: closed (loop), open (loop), random, idle, or module:Name.",
    )
    goals: GoalsName = setting("test", "The goal set to evaluate on.")

    def __post_init__(self) -> None:
        check_choice("policy", self.policy, POLICIES)


@dataclass(frozen=True)
class LabelsConfig(TrialConfig):
    """The settings of the evaluator that measures the success rate."""

    kind: Literal["labels"] = setting(
        "labels", "An evaluator that compares final labels with the goal's."
    )


@dataclass(frozen=True)
class VideoConfig(TrialConfig):
    """The settings of the evaluator that films episodes."""

    kind: Literal["video"] = setting(
        "video", "An evaluator that films episodes beside their goals."
    )
    episodes: int = setting(8, "Episodes in the video.", ge=1, le=1000)


@dataclass(frozen=True)
class ReviewConfig(TrialConfig):
    """The settings of the evaluator that explains failures."""

    kind: Literal["review"] = setting(
        "review", "An evaluator that explains failures, for the report and W&B."
    )
    episodes: int = setting(
        12, "Episodes that are filmed for the report, the worst first.", ge=1, le=1000
    )
    retries: int = setting(4, "Failures to retry with a larger search; more if it helps.", ge=0)


@dataclass(frozen=True)
class CustomConfig(TrialConfig):
    """The settings of your own evaluator."""

    kind: str = setting("", "Your own evaluator, as module:Name.")
    options: dict[str, Any] = setting({}, "Keyword arguments of your own evaluator.")


@dataclass(frozen=True)
class FeatureConfig(Settings):
    """An evaluator that comes with a feature, and runs whenever that feature is on."""

    kind: Feature = setting("novelty", "The feature whose own evaluator this schedules.")
    every: int = setting(0, "Steps between evaluations; 0 for that evaluator's default.", ge=0)


@dataclass(frozen=True)
class OffConfig(Settings):
    """The settings of an evaluator that is switched off."""

    kind: Literal["off"] = setting("off", "An evaluator that is switched off.")


def _tag(value: Any) -> str | None:
    kind = value.get("kind") if isinstance(value, dict) else getattr(value, "kind", None)
    return None if kind is None else "module:Name" if is_plugin(str(kind)) else str(kind)


def with_feature_kinds(evaluators: Any) -> Any:
    """Fill in the `kind` of each evaluator that is named after a feature."""
    if not isinstance(evaluators, dict):
        return evaluators
    return {
        name: {"kind": name} | each
        if name in get_args(Feature) and isinstance(each, dict)
        else each
        for name, each in evaluators.items()
    }


EvaluatorConfig: TypeAlias = Annotated[
    Annotated[LabelsConfig, Tag("labels")]
    | Annotated[VideoConfig, Tag("video")]
    | Annotated[ReviewConfig, Tag("review")]
    | Annotated[CoverageConfig, Tag("coverage")]
    | Annotated[FeatureConfig, Tag("novelty")]
    | Annotated[FeatureConfig, Tag("outcome")]
    | Annotated[FeatureConfig, Tag("retention")]
    | Annotated[FeatureConfig, Tag("adaptation")]
    | Annotated[OffConfig, Tag("off")]
    | Annotated[CustomConfig, Tag("module:Name")],
    Discriminator(_tag),
]

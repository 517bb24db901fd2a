"""The settings of a Gymnasium environment. `config.GymConfig` adds the methods that make it."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator

from glamor.errors import unknown
from glamor.plugins import short_name
from glamor.settings import Settings, setting, split_commas

MAX_HORIZON = 10_000
Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(split_commas)]  # a list, or "a, b"


@dataclass(frozen=True)
class GymSettings(Settings):
    kind: Literal["gym"] = setting("gym", "Any Gymnasium environment.")
    id: str = setting("", "A Gymnasium id, module:ID, or module:function for a factory.")
    kwargs: dict[str, Any] = setting({}, "Keyword arguments of the environment.")
    wrappers: Names = setting((), "Wrappers as module:Name, the innermost first.")
    wrapper_kwargs: dict[str, dict[str, Any]] = setting(
        {}, "Keyword arguments of a wrapper, under its Name."
    )
    observation: Literal["auto", "vector", "channels-first", "channels-last", "render"] = setting(
        "auto", "How observations are read; render uses the rendered picture instead."
    )
    keys: Names = setting((), "The keys of a Dict observation to read; by default all.")
    image_size: int = setting(96, "Larger images are shrunk to fit this.", ge=8, le=1024)
    labels: Names = setting(
        ("info.labels",),
        "Where labels come from: info.KEY, observation, observation.KEY, achieved_goal, minigrid "
        "or module:function, each with an optional NAME= in front.",
    )
    bins: int = setting(
        0,
        "Round each dimension of a Box action to this many values; 0 keeps actions continuous.",
        ge=0,
        le=4096,
    )
    combine: Literal["auto", "all", "single"] = setting(
        "auto",
        "A Box's actions: all combinations of its bins, or a single dimension moved at a time; "
        "auto is all if that makes at most 81.",
    )
    horizon: int = setting(
        0,
        "Maximum environment steps in an episode; 0 for its own limit, up to 50 agent actions.",
        ge=0,
        le=MAX_HORIZON,
    )
    hold: int = setting(
        0, "Action repeat: environment steps for each agent action; 0 to measure it.", ge=0, le=1000
    )
    stack: int = setting(
        0, "Frames stacked into a state; 0 means 1, or 3 if they are rendered.", ge=0, le=64
    )

    def __post_init__(self) -> None:
        if self.bins == 1:
            raise ValueError("bins must be at least 2, or 0 for continuous actions")
        names = [short_name(each) for each in self.wrappers]
        for name in self.wrapper_kwargs.keys() - names:
            raise unknown("wrapper", name, names, otherwise="list it in env.wrappers")

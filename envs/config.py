"""The settings of each kind of environment. Reading them imports no environment."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, get_args

from pydantic import BeforeValidator, Discriminator

from glamor.errors import unknown
from glamor.plugins import short_name
from glamor.settings import Settings, setting, split_commas

if TYPE_CHECKING:
    from glamor.acting.env_pool import Env
    from glamor.data.spaces import Spaces

MAX_HORIZON = 10_000
Direction: TypeAlias = Literal["up", "right", "down", "left"]
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(split_commas)]  # a list, or "a, b"


class _NoActionRepeat(Settings):
    """Settings of an environment whose every step is one step of the agent."""

    horizon: int
    stack: int

    def spaces(self, env: "Env", hold: int = 0) -> "Spaces":
        from glamor.data.spaces import Spaces

        return Spaces.of(env, self.horizon, self.stack)


@dataclass(frozen=True)
class GridConfig(_NoActionRepeat):
    kind: Literal["grid"] = setting("grid", "Grid worlds.")
    id: str = setting(
        "open", "A built-in map (open, maze, corridor, large-maze), or a name for your `layout`."
    )
    layout: str = setting(
        "", "Your own map, or its file's name. A row a line: # wall, . floor, S start."
    )
    pixels: bool = setting(False, "Observe a picture instead of the position.")
    slip: float = setting(0.0, "Probability that a move goes sideways.", ge=0, le=1)
    horizon: int = setting(10, "Maximum steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(1, "Frames stacked into a state.", ge=1, le=64)
    controls: Annotated[tuple[Direction, ...], BeforeValidator(split_commas)] = setting(
        DIRECTIONS,
        "The direction in which each of the four actions moves.",
        min_length=4,
        max_length=4,
    )
    wind: float = setting(0.0, "Probability of being blown one cell after a move.", ge=0, le=1)
    wind_to: Direction = setting("right", "The direction in which the wind blows.")
    colours: Literal["day", "night"] = setting("day", "The colours of the picture: day or night.")

    def make(self) -> "Env":
        from glamor.envs.grid import GridWorld
        from glamor.envs.grid_layouts import built_in_layout

        layout, wind = self.layout or built_in_layout(self.id), (self.wind_to, self.wind)
        return GridWorld(layout, self.pixels, self.slip, self.controls, wind, self.colours)


@dataclass(frozen=True)
class AppleConfig(_NoActionRepeat):
    kind: Literal["apple"] = setting("apple", "AppleRetrieval: fetch an apple along a line.")
    id: Literal["full", "phase1", "phase2"] = setting(
        "full", "phase1 goes out to the apple, phase2 comes back with it, and full does both."
    )
    distance: int = setting(20, "Steps from home to the apple.", ge=1, le=1000)
    cue: float = setting(0.5, "The observation has −cue going out, and cue coming back.", ge=0)
    bias: bool = setting(True, "The observation starts with a constant 1.")
    position: bool = setting(
        True, "The observation ends with position ÷ distance, as GLAMOR needs."
    )
    horizon: int = setting(50, "Maximum steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(1, "Frames stacked into a state.", ge=1, le=64)

    def make(self) -> "Env":
        from glamor.envs.apple import AppleRetrieval

        return AppleRetrieval(self.id, self.distance, self.cue, self.bias, self.position)


@dataclass(frozen=True)
class OneDecisionConfig(_NoActionRepeat):
    kind: Literal["one-decision"] = setting("one-decision", "One choice between two gambles.")
    id: Literal["one-decision"] = setting("one-decision", "The environment's name.")
    horizon: int = setting(1, "Maximum steps in an episode.", ge=1, le=1)
    stack: int = setting(1, "Frames stacked into a state.", ge=1, le=1)

    def make(self) -> "Env":
        from glamor.envs.one_decision import OneDecision

        return OneDecision()


@dataclass(frozen=True)
class AtariConfig(_NoActionRepeat):
    kind: Literal["atari"] = setting("atari", "Atari 2600 games.")
    id: str = setting("pong", "One of the 14 games, such as pong, seaquest or ms_pacman.")
    sticky: float = setting(
        0.25, "Probability, per emulator frame, that the previous action is kept.", ge=0, lt=1
    )
    max_noops: int = setting(30, "Maximum no-op frames played at a reset.", ge=0, le=1000)
    horizon: int = setting(50, "Maximum steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(4, "Frames stacked into a state.", ge=1, le=64)

    def make(self) -> "Env":
        from glamor.envs.atari import Atari

        return Atari(self.id, self.sticky, self.max_noops)


@dataclass(frozen=True)
class ControlConfig(_NoActionRepeat):
    kind: Literal["control"] = setting("control", "DM Control tasks, from pixels.")
    id: str = setting("point_mass", "One of the 7 tasks, such as point_mass, reacher or finger.")
    repeat: int = setting(
        1, "Action repeat, as a multiple of the published frame skip.", ge=1, le=100
    )
    plain: bool = setting(
        True, "Render faster: no shadows, reflections or multisampling, and fewer facets."
    )
    horizon: int = setting(100, "Maximum steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(4, "Frames stacked into a state.", ge=1, le=64)

    def make(self) -> "Env":
        from glamor.envs.control import Control

        return Control(self.id, self.repeat, self.plain)


@dataclass(frozen=True)
class GymConfig(Settings):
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
    bins: int = setting(3, "Values that each dimension of a Box action takes.", ge=2, le=4096)
    combine: Literal["auto", "all", "single"] = setting(
        "auto",
        "Move a Box's dimensions together or singly; auto: together up to 81 actions.",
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
        names = [short_name(each) for each in self.wrappers]
        for name in self.wrapper_kwargs.keys() - names:
            raise unknown("wrapper", name, names, otherwise="list it in env.wrappers")

    def make(self) -> "Env":
        from glamor.envs.gym_env import make_gym

        return make_gym(self)

    def spaces(self, env: "Env", hold: int = 0) -> "Spaces":
        """The spaces of `env`. A given `hold` is used instead of measuring the action repeat."""
        from glamor.envs.gym_env import gym_spaces

        return gym_spaces(self, env, hold)


EnvConfig: TypeAlias = Annotated[
    GridConfig | AppleConfig | OneDecisionConfig | AtariConfig | ControlConfig | GymConfig,
    Discriminator("kind"),
]

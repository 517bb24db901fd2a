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


class _FixedPace(Settings):
    """An environment whose step is the agent's step."""

    horizon: int
    stack: int

    def spaces(self, env: "Env", hold: int = 0) -> "Spaces":
        from glamor.data.spaces import Spaces

        return Spaces.of(env, self.horizon, self.stack)


@dataclass(frozen=True)
class GridConfig(_FixedPace):
    kind: Literal["grid"] = setting("grid", "Grid worlds.")
    id: str = setting(
        "open", "A built-in map (open, maze, corridor, large-maze), or a name for your `layout`."
    )
    layout: str = setting(
        "", "Your own map, or its file's name. A row a line: # wall, . floor, S start."
    )
    pixels: bool = setting(False, "Observe a picture instead of the position.")
    slip: float = setting(0.0, "Chance of moving sideways instead.", ge=0, le=1)
    horizon: int = setting(10, "Most steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(1, "Frames in a state.", ge=1, le=64)
    controls: Annotated[tuple[Direction, ...], BeforeValidator(split_commas)] = setting(
        DIRECTIONS, "The way that each of the four actions moves.", min_length=4, max_length=4
    )
    wind: float = setting(0.0, "Chance of being blown one cell after a move.", ge=0, le=1)
    wind_to: Direction = setting("right", "The way that it blows.")
    colours: Literal["day", "night"] = setting("day", "Of the picture: day or night.")

    def make(self) -> "Env":
        from glamor.envs.grid import GridWorld
        from glamor.envs.grid_layouts import built_in_layout

        layout, wind = self.layout or built_in_layout(self.id), (self.wind_to, self.wind)
        return GridWorld(layout, self.pixels, self.slip, self.controls, wind, self.colours)


@dataclass(frozen=True)
class AppleConfig(_FixedPace):
    kind: Literal["apple"] = setting("apple", "AppleRetrieval: fetch an apple along a line.")
    id: Literal["full", "phase1", "phase2"] = setting(
        "full", "phase1 goes out to the apple, phase2 comes back with it, and full does both."
    )
    distance: int = setting(20, "Steps from home to the apple.", ge=1, le=1000)
    cue: float = setting(0.5, "The observation has −cue going out, and cue coming back.", ge=0)
    bias: bool = setting(True, "The observation starts with a constant 1.")
    position: bool = setting(True, "It ends with the position over `distance`; GLAMOR needs that.")
    horizon: int = setting(50, "Most steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(1, "Frames in a state.", ge=1, le=64)

    def make(self) -> "Env":
        from glamor.envs.apple import AppleRetrieval

        return AppleRetrieval(self.id, self.distance, self.cue, self.bias, self.position)


@dataclass(frozen=True)
class OneDecisionConfig(_FixedPace):
    kind: Literal["one-decision"] = setting("one-decision", "One choice between two gambles.")
    id: Literal["one-decision"] = setting("one-decision", "Its name.")
    horizon: int = setting(1, "Most steps in an episode.", ge=1, le=1)
    stack: int = setting(1, "Frames in a state.", ge=1, le=1)

    def make(self) -> "Env":
        from glamor.envs.one_decision import OneDecision

        return OneDecision()


@dataclass(frozen=True)
class AtariConfig(_FixedPace):
    kind: Literal["atari"] = setting("atari", "Atari 2600 games.")
    id: str = setting("pong", "One of the 14 games, such as pong, seaquest or ms_pacman.")
    sticky: float = setting(
        0.25, "Chance, per emulator frame, that the previous action is kept.", ge=0, lt=1
    )
    max_noops: int = setting(30, "Most idle frames played at a reset.", ge=0, le=1000)
    horizon: int = setting(50, "Most steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(4, "Frames in a state.", ge=1, le=64)

    def make(self) -> "Env":
        from glamor.envs.atari import Atari

        return Atari(self.id, self.sticky, self.max_noops)


@dataclass(frozen=True)
class ControlConfig(_FixedPace):
    kind: Literal["control"] = setting("control", "DM Control tasks, from pixels.")
    id: str = setting("point_mass", "One of the 7 tasks, such as point_mass, reacher or finger.")
    repeat: int = setting(1, "Times the published frame skip in one step.", ge=1, le=100)
    plain: bool = setting(
        True, "Render faster: no shadows, reflections or multisampling, and fewer facets."
    )
    horizon: int = setting(100, "Most steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(4, "Frames in a state.", ge=1, le=64)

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
        "auto", "auto, vector, channels-first, channels-last, or render for rendered pictures."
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
        "Most steps of the environment in an episode; 0 for its own limit, up to 50 held actions.",
        ge=0,
        le=MAX_HORIZON,
    )
    hold: int = setting(
        0, "Steps of the environment that an action is held for; 0 to measure it.", ge=0, le=1000
    )
    stack: int = setting(0, "Frames in a state; 0 for one, or three rendered ones.", ge=0, le=64)

    def __post_init__(self) -> None:
        names = [short_name(each) for each in self.wrappers]
        for name in self.wrapper_kwargs.keys() - names:
            raise unknown("wrapper", name, names, otherwise="list it in env.wrappers")

    def make(self) -> "Env":
        from glamor.envs.gym_env import make_gym

        return make_gym(self)

    def spaces(self, env: "Env", hold: int = 0) -> "Spaces":
        """`hold`, if given, is that of an earlier launch, and is not measured again."""
        from glamor.envs.gym_env import gym_spaces

        return gym_spaces(self, env, hold)


EnvConfig: TypeAlias = Annotated[
    GridConfig | AppleConfig | OneDecisionConfig | AtariConfig | ControlConfig | GymConfig,
    Discriminator("kind"),
]

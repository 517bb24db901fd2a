"""The settings of each kind of environment. Reading them imports no environment."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Discriminator

from glamor.envs.grid_layouts import DIRECTIONS, Direction, built_in_layout
from glamor.envs.gym_settings import MAX_HORIZON, GymSettings
from glamor.settings import Settings, setting, split_commas

if TYPE_CHECKING:
    from glamor.acting.env_pool import Env
    from glamor.data.spaces import Spaces


class _NoActionRepeat(Settings):
    """Settings of an environment whose every step is one step of the agent."""

    horizon: int
    stack: int

    def spaces(self, env: "Env", hold: int = 0) -> "Spaces":
        from glamor.data.spaces import Spaces

        return Spaces.of(env, self.horizon, self.stack)


@dataclass(frozen=True)
class GridConfig(_NoActionRepeat):
    """The settings of a grid world."""

    kind: Literal["grid"] = setting("grid", "Grid worlds.")
    id: str = setting(
        "open", "A built-in map (open, maze, corridor, large-maze), or a name for your `layout`."
    )
    layout: str = setting(
        "", "Your own map, or its file's name. One line per row: # wall, . floor, S start."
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

        layout, wind = self.layout or built_in_layout(self.id), (self.wind_to, self.wind)
        return GridWorld(layout, self.pixels, self.slip, self.controls, wind, self.colours)


@dataclass(frozen=True)
class AppleConfig(_NoActionRepeat):
    """The settings of AppleRetrieval."""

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
    """The settings of the one-step environment that shows what the action prior does."""

    kind: Literal["one-decision"] = setting("one-decision", "One choice between two gambles.")
    id: Literal["one-decision"] = setting("one-decision", "The environment's name.")
    horizon: int = setting(1, "Maximum steps in an episode.", ge=1, le=1)
    stack: int = setting(1, "Frames stacked into a state.", ge=1, le=1)

    def make(self) -> "Env":
        from glamor.envs.one_decision import OneDecision

        return OneDecision()


@dataclass(frozen=True)
class AtariConfig(_NoActionRepeat):
    """The settings of an Atari game."""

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
    """The settings of a DM Control task."""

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
class GymConfig(GymSettings):
    """The settings of any Gymnasium environment."""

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

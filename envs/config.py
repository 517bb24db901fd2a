"""The settings of each kind of environment. Reading them imports no environment."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from pydantic import Discriminator

from glamor.settings import Settings, setting

if TYPE_CHECKING:
    from glamor.acting.stage import Env

MAX_HORIZON = 10_000


@dataclass(frozen=True)
class GridConfig(Settings):
    kind: Literal["grid"] = setting("grid", "Grid worlds.")
    id: str = setting("open", "A built-in map (open, maze), or a name for your own `layout`.")
    layout: str = setting("", "Your own map, a row a line: # wall, . floor, S start.")
    pixels: bool = setting(False, "Observe a picture instead of the position.")
    slip: float = setting(0.0, "Chance of moving sideways instead.", ge=0, le=1)
    horizon: int = setting(10, "Most steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(1, "Frames in a state.", ge=1, le=64)

    def make(self) -> "Env":
        from glamor.envs.grid import GridWorld, built_in_layout

        return GridWorld(self.layout or built_in_layout(self.id), self.pixels, self.slip)


@dataclass(frozen=True)
class OneDecisionConfig(Settings):
    kind: Literal["one-decision"] = setting("one-decision", "One choice between two gambles.")
    id: Literal["one-decision"] = setting("one-decision", "Its name.")
    horizon: int = setting(1, "Most steps in an episode.", ge=1, le=1)
    stack: int = setting(1, "Frames in a state.", ge=1, le=1)

    def make(self) -> "Env":
        from glamor.envs.one_decision import OneDecision

        return OneDecision()


@dataclass(frozen=True)
class AtariConfig(Settings):
    kind: Literal["atari"] = setting("atari", "Atari 2600 games.")
    id: str = setting("pong", "The game: pong or seaquest.")
    sticky: float = setting(
        0.25, "Chance, per emulator frame, that the previous action is kept.", ge=0, lt=1
    )
    max_noops: int = setting(30, "Most idle frames played at a reset.", ge=0, le=1000)
    horizon: int = setting(50, "Most steps in an episode.", ge=1, le=MAX_HORIZON)
    stack: int = setting(4, "Frames in a state.", ge=1, le=64)

    def make(self) -> "Env":
        from glamor.envs.atari import Atari

        return Atari(self.id, self.sticky, self.max_noops)


EnvConfig: TypeAlias = Annotated[
    GridConfig | OneDecisionConfig | AtariConfig, Discriminator("kind")
]

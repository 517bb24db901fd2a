"""What differs from one Atari game to the next.

The labels' RAM addresses are from AtariARI (Anand et al. 2019, MIT licence).
"""

from collections.abc import Callable
from dataclasses import dataclass

from glamor.data.trajectory import Array


def _never(ram: Array) -> bool:
    return False


@dataclass(frozen=True)
class Game:
    """A game's RAM layout. `is_dying` detects a death before the life counter falls."""

    addresses: dict[str, int]
    is_dying: Callable[[Array], bool] = _never
    has_changed_ends: Callable[[Array], bool] = _never
    opening_frames: int = 0

    def labels(self, ram: Array) -> dict[str, int]:
        values = {name: int(ram[address]) for name, address in self.addresses.items()}
        if self.has_changed_ends(ram):  # the bytes belong to the court's ends, not the players
            for ours, theirs in (("player_x", "enemy_x"), ("player_y", "enemy_y")):
                values[ours], values[theirs] = values[theirs], values[ours]
        return values


def _pitfall_is_dying(ram: Array) -> bool:
    # Scenes 0 and 1 have holes, and a fall through those is survived.
    is_sinking = ram[20] > 1 and 32 < ram[105] < 55
    return bool(is_sinking or ram[30] != 0)  # 30 times the tune of any death


def _qbert_is_dying(ram: Array) -> bool:
    # Only a jump off the top cube rises this high, and there y wraps below zero.
    has_appeared = ram[43] != 0
    return bool(has_appeared and not 16 < ram[67] < 240)


GAMES = {
    "bowling": Game({"ball_x": 30, "ball_y": 41, "player_x": 29, "player_y": 40}),
    "boxing": Game({"player_x": 32, "player_y": 34, "enemy_x": 33, "enemy_y": 35}),
    "breakout": Game(
        {"player_x": 72, "ball_x": 99, "ball_y": 101},
        is_dying=lambda ram: ram[101] > 186,  # the ball is past the paddle
    ),
    "frostbite": Game(
        {"player_x": 102, "player_y": 100},
        is_dying=lambda ram: ram[113] & 0b1011_0000 != 0,  # sinking, dead, freezing
    ),
    "montezuma_revenge": Game({"player_x": 42, "player_y": 43}),
    "ms_pacman": Game(
        {"player_x": 10, "player_y": 16},
        is_dying=lambda ram: 72 <= ram[39] <= 82,  # the stages of the death scene
        opening_frames=200,  # most of the opening tune
    ),
    "pitfall": Game({"player_x": 97, "player_y": 105}, is_dying=_pitfall_is_dying),
    "pong": Game({"ball_x": 49, "ball_y": 54, "enemy_y": 50, "player_y": 51}),
    "private_eye": Game({"player_x": 63, "player_y": 86}),
    "qbert": Game(
        {"player_x": 43, "player_y": 67},
        is_dying=_qbert_is_dying,
        opening_frames=2,  # restored from any earlier, it depends on what was played before
    ),
    "riverraid": Game(
        {"player_x": 51},
        is_dying=lambda ram: ram[58] == 223,  # the jet's sprite is the explosion
    ),
    "seaquest": Game(
        {"player_x": 70, "player_y": 97},
        is_dying=lambda ram: ram[105] != 0,  # the explosion's timer
    ),
    "skiing": Game({"player_x": 25, "object_y_0": 87}),
    "tennis": Game(
        {"player_x": 26, "player_y": 24, "enemy_x": 27, "enemy_y": 25, "ball_x": 16, "ball_y": 17},
        has_changed_ends=lambda ram: ram[80] == 1,
    ),
}

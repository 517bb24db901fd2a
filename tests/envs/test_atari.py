from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

from glamor.envs.atari_games import GAMES
from glamor.envs.config import AtariConfig
from glamor.errors import BadInput

ROW, COLUMN = 0, 1


def middle(pixels, axis):
    return (pixels.min(axis) + pixels.max(axis)) / 2


class Sprite(NamedTuple):
    """The pixels of one colour in a window that leaves out the scores."""

    colour: tuple[int, int, int]
    window: tuple[slice, slice] = np.s_[:, :]
    locate: Callable = np.median

    def places(self, screens):
        """Its row and column on each screen, or NaN. What never moves is scenery."""
        red, green, blue = np.moveaxis(screens[:, *self.window], 3, 0)
        masks = (red == self.colour[0]) & (green == self.colour[1]) & (blue == self.colour[2])
        masks &= masks.mean(0) < 0.9
        places = np.full((len(screens), 2), np.nan)
        for index in np.flatnonzero(masks.any((1, 2))):
            places[index] = self.locate(np.argwhere(masks[index]), 0)
        return places


def both(name, sprite, rows_per_unit=1):
    return {f"{name}_x": (sprite, COLUMN, 1), f"{name}_y": (sprite, ROW, rows_per_unit)}


TENNIS_BALL = Sprite((236, 236, 236))
TENNIS_SHADOW = Sprite((74, 74, 74))
# For each label: the sprite that shows it, the axis, and the pixels moved per unit.
SHOWN_BY = {
    "bowling": both("player", Sprite((198, 89, 179)), -2)
    | both("ball", Sprite((45, 50, 184), np.s_[106:171, :118]), -2),
    "boxing": both("player", Sprite((214, 214, 214), np.s_[34:178, 28:132]))
    | both("enemy", Sprite((0, 0, 0), np.s_[34:178, 28:132])),
    "breakout": both("ball", Sprite((200, 72, 72), np.s_[93:188, 8:152]))
    | {"player_x": (Sprite((200, 72, 72), np.s_[189:193, 8:152]), COLUMN, 1)},
    "frostbite": both("player", Sprite((198, 108, 58), np.s_[44:185, :])),
    "montezuma_revenge": both("player", Sprite((200, 72, 72), np.s_[50:, :]), -1),
    "ms_pacman": both("player", Sprite((210, 164, 74), np.s_[:172, :])),
    "pitfall": both("player", Sprite((228, 111, 111))),
    "pong": both("ball", Sprite((236, 236, 236), np.s_[34:194, :]))
    | {
        "player_y": (Sprite((92, 186, 92), np.s_[34:194, :]), ROW, 1),
        "enemy_y": (Sprite((213, 130, 74), np.s_[34:194, :]), ROW, 1),
    },
    "private_eye": {
        "player_x": (Sprite((200, 72, 72), np.s_[40:180, :]), COLUMN, 1),
        "player_y": (Sprite((0, 0, 0), np.s_[140:180, 8:], np.max), ROW, -1),  # the car
    },
    "qbert": both("player", Sprite((181, 83, 40))),
    "riverraid": {"player_x": (Sprite((232, 232, 74), np.s_[146:160, :]), COLUMN, 1)},
    "seaquest": both("player", Sprite((187, 187, 53), np.s_[34:194, :])),
    "skiing": {"player_x": (Sprite((214, 92, 92)), COLUMN, 1)},
    "tennis": both("player", Sprite((240, 128, 128), np.s_[14:190, :], middle), -1)
    | both("enemy", Sprite((117, 128, 240), np.s_[14:190, :], middle), -1)
    | {"ball_x": (TENNIS_BALL, COLUMN, 1)},
}


# Heights that no one sprite's place shows; each has its own test.
HEIGHTS = {"skiing": {"object_y_0"}, "tennis": {"ball_y"}}
# How many steps the life counter lags the end of the episode, at most. No other game has lives.
COUNTER_LAG = {
    "breakout": 6,
    "frostbite": 51,
    "montezuma_revenge": 0,
    "ms_pacman": 21,
    "pitfall": 39,
    "qbert": 16,
    "riverraid": 44,
    "seaquest": 23,
}


def play(env, seed, steps):
    """Yield the labels at each step survived. Actions are held, so that the player gets far."""
    env.reset(seed=seed)
    actions = np.random.default_rng(seed).integers(env.action_space.n, size=steps).repeat(5)
    for action in actions[:steps]:
        *_, terminated, _, info = env.step(action)
        if terminated:
            return
        yield info["labels"]


def watch(env, episodes=10, steps=80, every=4):
    """Each label's values and the screens, counting back from the last step survived."""
    moments = []
    for seed in range(episodes):
        moments += [(labels, env.render()) for labels in play(env, seed, steps)][::-every]
    labels, screens = zip(*moments, strict=True)
    return {name: np.array([each[name] for each in labels]) for name in labels[0]}, np.array(
        screens
    )


def spread(values):
    return np.quantile(abs(values - np.median(values)), 0.9)


def follows(values, places):
    """Whether the two differ by a constant, to within how much a sprite's shape varies."""
    seen = ~np.isnan(places)
    error = spread(places[seen] - values[seen])
    return seen.sum() >= 30 and error <= 5 and error < spread(places[seen]) / 2


def assert_labels_follow(game, labels, screens):
    assert set(labels) == set(SHOWN_BY[game]) | HEIGHTS.get(game, set())
    for name, (sprite, axis, scale) in SHOWN_BY[game].items():
        places = sprite.places(screens)[:, axis]
        assert follows(scale * labels[name], places), name
        assert not follows(scale * np.random.default_rng(0).permutation(labels[name]), places), name


@pytest.mark.parametrize("game", GAMES)
def test_labels_follow_the_sprites(game):
    assert_labels_follow(game, *watch(AtariConfig(id=game).make()))


def test_tennis_labels_stay_with_their_players_when_ends_change():
    env = AtariConfig(id="tennis").make()
    next(labels for labels in play(env, 0, 2000) if env._ale.getRAM()[80] == 1)
    env._start = env._ale.cloneState()
    labels, screens = watch(env)
    assert labels["player_y"].max() < labels["enemy_y"].min(), "the player is at the near end"
    assert_labels_follow("tennis", labels, screens)


def test_tennis_ball_y_is_the_height_of_the_ball_above_its_shadow():
    labels, screens = watch(AtariConfig(id="tennis").make(), episodes=4, every=2)
    heights = TENNIS_SHADOW.places(screens) - TENNIS_BALL.places(screens)
    assert follows(labels["ball_y"], heights[:, ROW])


def test_skiing_object_y_rises_with_the_slope_until_an_object_leaves_the_list():
    labels, screens = watch(AtariConfig(id="skiing").make(), episodes=5, steps=8, every=1)
    first_gate = Sprite((66, 72, 200))
    assert follows(-labels["object_y_0"], first_gate.places(screens)[:, ROW])


@pytest.mark.parametrize("game", GAMES)
def test_the_player_can_act_within_an_episode(game):
    env = AtariConfig(id=game).make()

    def holding(action):
        env.reset(seed=0)
        return [env.step(action)[4]["labels"] for _ in range(40)]

    idle = holding(0)
    assert any(holding(action) != idle for action in range(1, env.action_space.n))


@pytest.mark.parametrize("game", COUNTER_LAG)
def test_an_episode_ends_as_a_life_is_doomed(game):
    env, rng, lags = AtariConfig(id=game).make(), np.random.default_rng(0), []
    for seed in range(40):
        env.reset(seed=seed)
        lives = env._ale.lives()
        if len(list(play(env, seed, 300))) == 300:
            continue
        lags.append(0)
        while env._ale.lives() == lives:
            env.step(rng.integers(env.action_space.n))
            lags[-1] += 1
            assert lags[-1] <= COUNTER_LAG[game], "it ended, but no life was lost"
        if len(lags) == 5:
            break
    assert len(lags) == 5
    assert max(lags) >= COUNTER_LAG[game] * 0.8, "it ended only when the death was over"


def test_ms_pacman_moves_early_because_the_opening_tune_is_skipped():
    places = list(play(AtariConfig(id="ms_pacman").make(), 0, 20))
    assert places[0] != places[-1]


def test_sticky_actions_change_what_the_same_actions_do():
    def outcomes(sticky):
        env = AtariConfig(id="pong", sticky=sticky, max_noops=0).make()
        return {
            env.reset(seed=seed) and str([env.step(step % 4)[4] for step in range(30)])
            for seed in range(3)
        }

    assert (len(outcomes(0.0)), len(outcomes(0.25))) == (1, 3)


def test_a_misspelt_game_is_named():
    with pytest.raises(BadInput, match="did you mean 'ms_pacman'"):
        AtariConfig(id="mspacman").make()

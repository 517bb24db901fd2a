"""Atari 2600 games on ale-py, with labels read from the console's RAM."""

from typing import Any

import gymnasium
import numpy as np
from PIL import Image

from glamor.data.trajectory import Array
from glamor.envs.atari_games import GAMES
from glamor.errors import BadInput, unknown

FRAME_SKIP = 4
FRAME_SHAPE = (104, 80)


class Atari(gymnasium.Env[Array, np.int64]):
    """Grey half-size frames, the minimal action set, and an episode that ends with a life."""

    def __init__(self, game: str, sticky: float = 0.25, max_noops: int = 30) -> None:
        if game not in GAMES:
            raise unknown("game", game, GAMES)
        try:
            import ale_py.roms
        except ModuleNotFoundError:
            raise BadInput(
                "Atari needs the `atari` extra; run `pip install '.[atari]'` in glamor's folder"
            ) from None
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self._ale = ale_py.ALEInterface()
        # ALE's own sticky actions do not replay exactly from a restored state.
        self._ale.setFloat("repeat_action_probability", 0.0)
        self._ale.setInt("random_seed", 0)
        self._ale.loadROM(str(ale_py.roms.get_rom_path(game)))
        self._actions = self._ale.getMinimalActionSet()
        self._previous = self._noop = ale_py.Action.NOOP
        self._game, self._sticky, self._max_noops = GAMES[game], sticky, max_noops
        self._screens = np.zeros((2, *self._ale.getScreenDims()), np.uint8)
        for _ in range(self._game.opening_frames):
            self._ale.act(self._noop)
        self._start = self._ale.cloneState()
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 15}
        self.render_mode = "rgb_array"
        self.action_names = [action.name.lower() for action in self._actions]
        self.action_space = gymnasium.spaces.Discrete(len(self._actions))
        self.observation_space = gymnasium.spaces.Box(0, 255, FRAME_SHAPE, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._ale.restoreState(self._start)  # far quicker than reset_game, and has no history
        self._previous = self._noop
        # The screen is stale after a restore, so two frames are always played.
        noops = int(self.np_random.integers(self._max_noops + 1))
        self._play([self._noop] * (noops + len(self._screens)))
        return self._observe(), self._info()

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        inputs = []
        for draw in self.np_random.random(FRAME_SKIP).tolist():
            self._previous = self._previous if draw < self._sticky else self._actions[action]
            inputs.append(self._previous)
        lives = self._ale.lives()
        reward = self._play(inputs)
        is_dying = bool(self._game.is_dying(self._ale.getRAM()))
        terminated = is_dying or self._ale.lives() < lives or self._ale.game_over()
        return self._observe(), reward, terminated, False, self._info()

    def render(self) -> Any:
        return self._ale.getScreenRGB()

    def _play(self, inputs: list[Any]) -> float:
        """Play every frame, even past a death, so that the last two screens are never stale."""
        reward = sum(self._ale.act(each) for each in inputs[:-2])
        for each, screen in zip(inputs[-2:], self._screens, strict=True):
            reward += self._ale.act(each)
            self._ale.getScreenGrayscale(screen)
        return float(reward)

    def _observe(self) -> Array:
        # The maximum of two screens, because sprites flicker.
        screen = np.maximum(*self._screens)[1 : 1 + 2 * FRAME_SHAPE[0]]
        return np.array(Image.fromarray(screen).reduce(2))

    def _info(self) -> dict[str, Any]:
        return {"labels": self._game.labels(self._ale.getRAM())}

"""ale-py's Gymnasium environment with a quick seeded reset. The original reloads the ROM."""

from typing import Any

from ale_py import Action, ALEInterface, ALEState
from ale_py.env import AtariEnv


class QuickAtariEnv(AtariEnv):
    """Restores the console's state from just after loading, so the seed alone fixes an episode."""

    _loaded: ALEState | None = None

    def __init__(self, *args: Any, repeat_action_probability: float = 0.25, **kwargs: Any) -> None:
        # ALE seeds its sticky actions only when it loads a ROM, so they are drawn here instead.
        kwargs["repeat_action_probability"] = 0.0
        super().__init__(*args, **kwargs)
        self._sticky = _StickyActions(self.ale, self, repeat_action_probability)
        self.ale = self._sticky  # type: ignore[assignment]

    def load_game(self) -> None:
        if self._loaded is None:
            super().load_game()
            self._loaded = self.ale.cloneState(include_rng=True)
        self.ale.restoreState(self._loaded)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._sticky.previous = (Action.NOOP, 1.0)
        return super().reset(seed=seed, options=options)


class _StickyActions:
    """An emulator that, on each frame, keeps the previous action with some probability."""

    def __init__(self, ale: ALEInterface, env: AtariEnv, probability: float) -> None:
        self._ale, self._env, self._probability = ale, env, probability
        self.previous = (Action.NOOP, 1.0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)

    def act(self, action: Action, strength: float = 1.0) -> int:
        if self._env.np_random.random() >= self._probability:
            self.previous = (action, strength)
        return self._ale.act(*self.previous)

"""Converting a dataset's actions to the agent's, with counts of what they are and what is lost."""

from collections import deque

import numpy as np

from glamor.data.action_map import ActionMap
from glamor.data.spaces import Spaces
from glamor.data.trajectory import NO_ACTIONS, Array

LOST = 0.9  # a dimension is erased if rounding errors have this share of its variance


class ActionReader:
    """Reads actions for an agent with `spaces`. `recorded` are the dataset's, if it is a run's."""

    def __init__(self, spaces: Spaces, recorded: Spaces | None) -> None:
        self._spaces, self._recorded = spaces, recorded
        self.counts = np.zeros(spaces.n_actions, np.int64)
        # Over each dimension of real actions: the sums of values, of squares and of squared errors.
        self.sums = np.zeros((3, spaces.action_size))
        self.range = np.outer([np.inf, -np.inf], np.ones(spaces.action_size))
        self.rounded = 0  # actions that became the nearest of the agent's, or were clipped
        self._steps = 0
        self._recent = deque[Array](maxlen=100)  # the continuous actions of that many episodes

    def played(self, given: Array) -> Array:
        """An episode's actions in the agent's form. They are counted."""
        spaces, (values, own, rounded) = self._spaces, self._converted(given)
        self.rounded, self._steps = self.rounded + rounded, self._steps + len(own)
        if spaces.is_continuous:
            self._recent.append(own)
        else:
            self.counts += np.bincount(own, minlength=spaces.n_actions)
        if spaces.actions.is_float:
            values = values.reshape(len(own), -1).astype(np.float64)
            kept = own if spaces.is_continuous else spaces.actions.table[own]
            errors = kept.reshape(values.shape) - values
            self.sums += [values.sum(0), np.square(values).sum(0), np.square(errors).sum(0)]
            low, high = self.range
            self.range[:] = np.minimum(low, values.min(0)), np.maximum(high, values.max(0))
        return own

    def unplayed(self, given: Array | None) -> Array:
        return NO_ACTIONS if given is None or not len(given) else self._converted(given)[1]

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Random actions like those that have been read."""
        if self._spaces.is_continuous:
            return rng.choice(np.concatenate(self._recent), count)
        odds = self.counts + 1
        return rng.choice(len(odds), count, p=odds / odds.sum())

    def remark(self) -> str:
        """A note on the actions that were changed, if any were."""
        if not self.rounded:
            return ""
        share = f"{100 * self.rounded / self._steps:.3g}% of its actions were"
        if self._spaces.is_continuous:
            return f"{share} outside the environment's bounds, and are clipped"
        return self.lost_motion() or (
            f"{share} rounded to the nearest of the agent's {self._spaces.n_actions}; "
            "env.bins sets how fine those are"
        )

    def lost_motion(self) -> str:
        """In words, that rounding loses half of the dimensions that vary; or an empty string."""
        sums, squares, errors = self.sums
        varies = self.range[1] > self.range[0]
        lost = varies & (errors > LOST * (squares - sums**2 / self._steps))
        if self._spaces.is_continuous or not self.rounded or 2 * lost.sum() < max(varies.sum(), 1):
            return ""
        return (
            f"rounding its actions to the agent's {self._spaces.n_actions} erases the motion in "
            f"{lost.sum()} of {len(lost)} dimensions; leave out env.bins and whatever needs bins "
            "(beam search, the outcome model), or give more bins with --env.combine all"
        )

    def _converted(self, given: Array) -> tuple[Array, Array, int]:
        """Actions in the environment's form and in the agent's, and how many that changed."""
        if (recorded := self._recorded) and not recorded.is_continuous:
            given = recorded.actions.table[ActionMap.numbered(recorded.n_actions).nearest(given)[0]]
        own, rounded = self._spaces.actions.nearest(given)
        if self._spaces.is_continuous and not self._spaces.declared:  # no bound is known to hold
            return given, given.reshape(own.shape).astype(np.float32), 0
        return given, own, rounded

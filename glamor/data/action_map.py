"""Mapping the agent's actions to the environment's, in a form that can be saved."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from glamor.data.preprocessing import choices
from glamor.data.trajectory import Array
from glamor.errors import BadInput

MAX_ACTIONS = 4096
BINS = 3
MOST_COMBINED_BY_DEFAULT = 81  # three values in each of four dimensions


@dataclass(frozen=True)
class ActionMap:
    """A table of actions, made from the `values` that each dimension takes.

    It lists every combination, or with `one_at_a_time` moves one dimension from its middle value.
    The agent's action is a row's number. If it is `continuous`, it is instead any D real numbers
    within the table's bounds, in the environment's units, and only random play keeps to the rows.
    """

    values: tuple[tuple[float, ...], ...]
    shape: tuple[int, ...] = ()
    dtype: str = "int64"
    one_at_a_time: bool = False
    continuous: bool = False

    @classmethod
    def of(
        cls,
        space: spaces.Space[Any],
        bins: int = 0,
        combine: Literal["auto", "all", "single"] = "auto",
    ) -> Self:
        """The map for a space. A Box gets `bins` (or 3) evenly spaced values a dimension."""
        if isinstance(space, spaces.Box):
            if not space.is_bounded():
                raise BadInput(f"actions of {space} have no bounds to divide; wrap it to set them")
            grid = np.linspace(space.low.ravel(), space.high.ravel(), bins or BINS, axis=1)
            if space.dtype.kind != "f":
                grid = grid.round()
            values = tuple(tuple(dict.fromkeys(row)) for row in grid.astype(space.dtype).tolist())
            is_many = math.prod(map(len, values)) > MOST_COMBINED_BY_DEFAULT
            single = combine == "single" or (combine == "auto" and is_many)
            found = cls(values, space.shape, space.dtype.name, single)
            _check_count(found.count)
            return found
        ranges, shape = _discrete_ranges(space)
        _check_count(math.prod(count for _, count in ranges))
        values = tuple(tuple(range(first, first + count)) for first, count in ranges)
        return cls(values, shape, np.dtype(space.dtype or np.int64).name)

    @classmethod
    def numbered(cls, count: int) -> Self:
        return cls((tuple(range(count)),))

    @property
    def count(self) -> int:
        sizes = [len(each) for each in self.values]
        return 1 + sum(sizes) - len(sizes) if self.one_at_a_time else math.prod(sizes)

    @property
    def is_float(self) -> bool:
        return np.dtype(self.dtype).kind == "f"

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest value [D] of each dimension."""
        low, high = np.array([(each[0], each[-1]) for each in self.values], np.float32).T
        return low.copy(), high.copy()

    def env_action(self, action: Any) -> Any:
        """The environment's action: a plain int for a Discrete space, or else a new array."""
        if isinstance(action, int | np.integer):
            action = self.table[action].copy()
        else:
            action = np.clip(action, *self.bounds).astype(self.dtype).reshape(self.shape)
        return action if self.shape else action.item()

    def plan(self, actions: ArrayLike) -> Array:
        """Checked actions in the agent's form: numbers [T], or if continuous, values [T, D]."""
        plan, size = np.asarray(actions), len(self.values)
        if plan.ndim == 1 and (plan.dtype.kind in "iu" or not len(plan)):
            if len(plan) and not 0 <= plan.min() <= plan.max() < self.count:
                last = self.count - 1
                raise ValueError(f"a policy planned {plan}; actions are numbered 0 to {last}")
            plan = plan.astype(np.int64, copy=False)
            if not self.continuous:
                return plan
            plan = self.table[plan].reshape(-1, size)
        if not (self.continuous and plan.shape[1:] == (size,) and np.isfinite(plan).all()):
            wanted = f"finite values [steps, {size}]" if self.continuous else "action numbers"
            raise ValueError(f"a policy planned {plan!r:.60}; give {wanted}")
        clipped: Array = np.clip(plan, *self.bounds).astype(np.float32)
        return clipped

    def nearest(self, actions: Array) -> tuple[Array, int]:
        """The agent's form of the environment's `actions`, and how many were rounded or clipped."""
        if actions.dtype.kind not in "biuf" or actions[0].size != len(self.values):
            raise BadInput(f"actions have shape {actions.shape[1:]}, and the agent's {self.shape}")
        given = actions.reshape(len(actions), -1).astype(np.float64)
        if self.continuous:
            plan = self.plan(given)
            return plan, int(np.count_nonzero(~np.isclose(plan, given, atol=1e-6).all(1)))
        table = self.table.reshape(self.count, -1).astype(np.float64)
        sizes, blocks = np.square(table).sum(1), range(0, len(given), MAX_ACTIONS)
        distances = (sizes - 2 * given[first : first + MAX_ACTIONS] @ table.T for first in blocks)
        numbers = np.concatenate([each.argmin(1) for each in distances])
        rounded = np.flatnonzero(np.abs(table[numbers] - given).max(1) > 1e-6)
        if len(rounded) and not self.is_float:
            step, ranges = rounded[0], ", ".join(f"{x[0]:g} to {x[-1]:g}" for x in self.values)
            raise BadInput(f"actions has {actions[step]} at step {step}; the agent's are {ranges}")
        return numbers, len(rounded)

    @cached_property
    def table(self) -> Array:
        """The environment's action for each number, [A, *shape]."""
        rows: list[tuple[float, ...]]
        if self.one_at_a_time:
            rest = tuple(each[len(each) // 2] for each in self.values)
            moves = ((i, x) for i, each in enumerate(self.values) for x in each if x != rest[i])
            rows = [rest, *((*rest[:i], x, *rest[i + 1 :]) for i, x in moves)]
        else:
            rows = list(itertools.product(*self.values))
        return np.array(rows).astype(self.dtype).reshape(-1, *self.shape)


def _discrete_ranges(space: spaces.Space[Any]) -> tuple[list[tuple[int, int]], tuple[int, ...]]:
    """The `choices` in an action, and its shape."""
    if isinstance(space, spaces.MultiBinary):
        return [(0, 2)] * math.prod(space.shape), space.shape
    if isinstance(space, spaces.Tuple) and all(isinstance(each, spaces.Discrete) for each in space):
        return [choices(each)[0] for each in space], (len(space),)
    if ranges := choices(space):
        return ranges, space.shape or ()
    raise BadInput(
        f"actions of {space} are not supported; wrap it to take Discrete, MultiDiscrete, "
        "MultiBinary or Box actions"
    )


def _check_count(count: int) -> None:
    if count > MAX_ACTIONS:
        raise BadInput(
            f"the environment has {count:,} actions and the limit is {MAX_ACTIONS:,}; "
            "offer fewer through a wrapper, or for a Box lower env.bins"
        )

"""The spaces that a dataset's values suggest, for formats that declare none."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from glamor.data.action_map import MAX_ACTIONS, ActionMap
from glamor.data.trajectory import Array

RARE = 0.002  # the share of actions, at each end, that may be outliers


def observation_space(values: Array) -> Space[Any]:
    if values.ndim == 1 and values.dtype.kind in "iu":
        return _discrete(values)
    if values.dtype == np.uint8:
        return spaces.Box(0, 255, values.shape[1:], np.uint8)
    return _box(values.min(), values.max(), values.shape[1:])


def action_space(values: Array) -> tuple[Space[Any], ActionMap | None]:
    """The action space that `values` suggest, and their own choices if it does not list them."""
    values = values[np.isfinite(values).reshape(len(values), -1).all(1)]  # refused later, by place
    if len(values) == 0:
        return spaces.Discrete(1), None
    if values.dtype.kind == "f":
        box = _box(*_usual_range(values), values.shape[1:])
        if (values % 1).any() or np.abs(values).max() > 2**24:
            return box, None
        columns = values.reshape(len(values), -1).T.astype(np.int64)
        ranges = [range(x.min(), x.max() + 1, np.gcd.reduce(x - x.min()) or 1) for x in columns]
        if math.prod(map(len, ranges)) > MAX_ACTIONS:
            return box, None
        # Rows such as -2, 0 and 2 are settings of a continuous control, which takes floats.
        if values.ndim > 1 and any(each.start < 0 or each.step > 1 for each in ranges):
            return box, ActionMap(tuple(map(tuple, ranges)), values.shape[1:], "float32")
    if values[0].size == 1:
        return _discrete(values), None
    first = np.minimum(values.min(0), 0).astype(np.int64)
    return spaces.MultiDiscrete(values.max(0).astype(np.int64) + 1 - first, start=first), None


def _discrete(values: Array) -> Space[Any]:
    first = min(int(values.min()), 0)
    return spaces.Discrete(int(values.max()) + 1 - first, start=first)


def _box(low: Any, high: Any, shape: tuple[int, ...]) -> Space[Any]:
    low, high = (np.nan_to_num(np.full(shape, each, np.float32)) for each in (low, high))
    return spaces.Box(low, high, shape, np.float32)


def _usual_range(values: Array) -> tuple[Array, Array]:
    """The least and greatest of each column, but for values a whole range away from the others."""
    low, high = np.quantile(values[:: 1 + len(values) // 100_000], [RARE, 1 - RARE], axis=0)
    is_usual = (high == low) | ((values >= 2 * low - high) & (values <= 2 * high - low))
    return values.min(0, initial=np.inf, where=is_usual), values.max(
        0, initial=-np.inf, where=is_usual
    )

"""Finding numbers that cannot be trained on: NaN, infinity, and what overflows float32."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LARGEST = float(np.finfo(np.float32).max)


def first_non_finite(values: NDArray[Any]) -> int | None:
    """The flat index of the first value that is not finite as a float32, if there is one."""
    if values.dtype.kind != "f":
        return None
    is_finite = np.isfinite(values) if values.itemsize <= 4 else np.abs(values) <= LARGEST
    return None if is_finite.all() else int(is_finite.argmin())


def describe_value(value: float) -> str:
    return "NaN" if np.isnan(value) else "infinite or too large for float32"


def frame_fault(frame: NDArray[Any], name: str = "the observation") -> str:
    """A description of the frame's first value that is not finite, or an empty string."""
    if (index := first_non_finite(frame)) is None:
        return ""
    pixel = tuple(map(int, np.unravel_index(index, frame.shape)))
    place = f"pixel {pixel}" if frame.ndim > 1 else f"feature {index}"
    return f"{place} of {name} is {describe_value(frame.flat[index])}"

"""Goals that are a part of an observation, such as `achieved_goal` or `observation.19:22`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glamor.data.preprocessing import Preprocessing
from glamor.data.trajectory import Array
from glamor.errors import BadInput

_SPAN = re.compile(r"(-?\d+)|(-?\d+)?:(-?\d+)?")


def goal_positions(names: Sequence[str], recipe: Preprocessing) -> Array:
    """The indices in a flattened frame of the named parts, in their order."""
    positions = np.concatenate([part_positions(name, recipe) for name in names])
    if len(np.unique(positions)) < len(positions):
        raise BadInput(f"goals.parts {','.join(names)} overlap; name each value once")
    return positions


def part_positions(name: str, recipe: Preprocessing) -> Array:
    """The indices in a flattened frame of `[observation.]KEY[.INDEX or .START:STOP]`."""
    parts = {part.name: part for part in (*recipe.images, *recipe.vectors)}
    positions = recipe.positions()
    # A Dict may itself have the key "observation", which then comes first.
    for place in (name, re.sub(r"^observation(\.|$)", "", name)) if name else ():
        if inside := [x for key, x in parts.items() if f"{key}.".startswith(place and f"{place}.")]:
            return np.concatenate([positions[part.path] for part in inside])
        key, _, last = place.rpartition(".")
        if (part := parts.get(key)) and (span := _SPAN.fullmatch(last)):
            if part.one_hot or part.layout != "vector":
                raise BadInput(f"goals.parts has {name!r}, but only a vector of numbers can be cut")
            return positions[part.path][_slice(span, part.features, name)]
    known = ", ".join(key or "observation" for key in parts)
    raise BadInput(
        f"goals.parts has {name!r}, which the agent does not observe; choose from {known}, "
        f"or some of a vector's values, as in {list(parts)[-1] or 'observation'}.0:2"
    )


def _slice(span: re.Match[str], size: int, name: str) -> slice:
    index, start, stop = (x and int(x) + size * (int(x) < 0) for x in span.groups())
    if index is not None:
        start, stop = index, int(index) + 1
    first, end = int(start or 0), size if stop is None else int(stop)
    if not 0 <= first < end <= size:
        raise BadInput(f"goals.parts has {name!r}; give some of that vector's values, 0:{size}")
    return slice(first, end)


def frame_of_parts(values: Any, positions: Array, recipe: Preprocessing) -> Array | None:
    """A flat frame that holds `values` at `positions`, or None if they do not fit.

    They may also be the whole of the one array in which all `positions` lie.
    """
    try:
        values = np.asarray(
            values, None if recipe.dtype == "uint8" or recipe.packed else np.float32
        )
    except (TypeError, ValueError):
        return None
    frame, places = np.zeros(recipe.frame_shape, recipe.dtype).ravel(), recipe.positions()
    for part in (*recipe.images, *recipe.vectors):
        if values.shape == part.shape and np.isin(positions, places[part.path]).all():
            alone = (replace(part, path=()),)
            images, vectors = ((), alone) if part.layout == "vector" else (alone, ())
            reader = replace(recipe, images=images, vectors=vectors)
            frame[places[part.path]] = reader.frame(values).ravel()
            return frame
    if values.ndim > 1 or values.size != len(positions):
        return None
    frame[positions] = values
    return frame

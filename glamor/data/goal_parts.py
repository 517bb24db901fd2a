"""Goals that are a part of an observation, such as `achieved_goal` or `observation.19:22`."""

from glamor.data.preprocessing import Preprocessing
from glamor.data.trajectory import Array


def part_positions(name: str, recipe: Preprocessing) -> Array:
    """The indices in a flattened frame of the part with that name."""
    path = name.removeprefix("observation").strip(".").split(".")
    span = slice(None)
    if ":" in path[-1]:
        span = slice(*map(int, path.pop().split(":")))
    return recipe.positions()[tuple(filter(None, path))][span]

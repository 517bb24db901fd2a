"""Maps of grid worlds: the built-in ones, and reading any."""

from typing import Literal, TypeAlias, get_args

import numpy as np

from glamor.data.trajectory import Array
from glamor.errors import BadInput, unknown

Direction: TypeAlias = Literal["up", "right", "down", "left"]
DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
LAYOUTS = {
    "open": """
        .......
        .......
        .......
        ...S...
        .......
        .......
        .......
    """,
    "maze": """
        #############
        #.....#.....#
        #.###.#.###.#
        #.#.......#.#
        #.#.##.##.###
        #...#...#...#
        ###.#.S.###.#
        #...#...#...#
        #.####.##.#.#
        #.#.......#.#
        #.#.###.###.#
        #...#.......#
        #############
    """,
    "corridor": """
        S..........
        ##########.
        ...........
        .##########
        ...........
        ##########.
        ...........
        .##########
        ...........
        ##########.
        ...........
    """,
    "large-maze": """
        ###################
        #S..#.....#.......#
        #.#.#.#.#.#####.#.#
        #.#...#.#.......#.#
        #.#####.###########
        #...#...#...#.....#
        #####.###.#.###.#.#
        #.........#...#.#.#
        #.#.###.#########.#
        #.#.#.............#
        #.#.#.#########.#.#
        #.#.#.....#...#.#.#
        #.#####.#.#.###.#.#
        #.#...#.#...#...#.#
        #.#.###.#.#########
        #.#...#.#.........#
        #.###.#.#########.#
        #.....#...#.......#
        ###################
    """,
}
MAX_SIDE = 256


def built_in_layout(name: str) -> str:
    if name not in LAYOUTS:
        raise unknown("map", name, LAYOUTS)
    return LAYOUTS[name]


def read_layout(layout: str, source: str = "the map") -> Array:
    """The map's characters, [y, x]. On a single line, as in a flag, spaces divide the rows."""
    lines = layout.splitlines() if "\n" in layout else layout.split()
    rows = {number: line.strip() for number, line in enumerate(lines, 1) if line.strip()}
    width = len(next(iter(rows.values()), ""))
    if max(width, len(rows)) > MAX_SIDE:
        raise BadInput(f"{source} is {width}×{len(rows)}; the limit is {MAX_SIDE} cells a side")
    for number, row in rows.items():
        if others := [each for each in row if each not in "#.S"]:
            raise BadInput(f"line {number} of {source} has {others[0]!r}; use only #, . and S")
        if len(row) != width:
            raise BadInput(f"line {number} of {source} has {len(row)} cells, and the first {width}")
    starts = [number for number, row in rows.items() for each in row if each == "S"]
    if len(starts) != 1:
        second = f"line {starts[1]} has a second" if starts else "mark it with S"
        raise BadInput(f"{source} must have exactly one start; {second}")
    return np.array([list(row) for row in rows.values()])

"""Random generators derived from a seed, a name and a number, so that none is shared or saved."""

import zlib

import numpy as np


def random_stream(seed: int, name: str, number: int = 0) -> np.random.Generator:
    """The generator of item `number` (an episode, an update) in the stream called `name`."""
    address = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(name.encode()), number))
    return np.random.default_rng(address)


def draw_seed(rng: np.random.Generator) -> int:
    """A plain int that Gymnasium and torch both accept as a seed."""
    return int(rng.integers(2**31))

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Tuple
from PIL import Image

from glamor import Spaces
from glamor.data.pictures import frame_from, opaque, picture_of
from glamor.data.preprocessing import Preprocessing
from glamor.runs.goal_pictures import picture_files, read_goal_picture


def as_channels_first(pixels):
    return np.moveaxis(pixels, 2, 0)


# The channels of a picture, the observation that shows its pixels, and that one's black and white.
KINDS = {
    "grey": ((), np.asarray, (0, 255)),
    "one-channel": ((), np.atleast_3d, (0, 255)),
    "colour": ((3,), np.asarray, (0, 255)),
    "rendered": ((3,), np.asarray, (0, 255)),
    "nested": ((3,), np.asarray, (0, 255)),
    "channels-first": ((3,), as_channels_first, (0, 255)),
    "float": ((3,), lambda pixels: pixels.astype(np.float32) / 255, (0, 1)),
    "signed": ((), lambda pixels: (pixels / 255 * 2 - 1).astype(np.float32), (-1, 1)),
}


def spaces_and_frame(kind, pixels):
    _, observe, bounds = KINDS[kind]
    observation = observe(pixels)
    space = Box(*bounds, observation.shape, observation.dtype)
    if kind == "nested":
        space, observation = Dict(cameras=Tuple([space])), {"cameras": (observation,)}
    layout = kind if kind == "channels-first" else "channels-last"
    recipe = replace(Preprocessing.of(space, (), 40, layout), rendered=kind == "rendered")
    spaces = Spaces(recipe.frame_shape, recipe.dtype, 2, 1, preprocessing=recipe)
    return spaces, spaces.frame(observation)


def enlarged(pixels, factor):
    return opaque(Image.fromarray(pixels.repeat(factor, 0).repeat(factor, 1)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_picture_enlarged_by_any_whole_factor_gives_the_frame_of_its_observation(kind):
    rng = np.random.default_rng(0)
    for _ in range(25):
        cell = rng.choice([1, 1, 3])  # some observations are made of squares themselves
        cells = rng.integers(256, size=(*rng.integers(9, 45, 2), *KINDS[kind][0]), dtype=np.uint8)
        pixels = cells.repeat(cell, 0).repeat(cell, 1)
        spaces, frame = spaces_and_frame(kind, pixels)
        for factor in (1, 2, 3, rng.integers(4, 8)):
            given = frame_from(enlarged(pixels, factor), spaces)
            assert given.dtype == frame.dtype
            assert np.array_equal(given, frame), (pixels.shape, factor)


@pytest.mark.parametrize("size", [(18, 18), (30, 21), (75, 50)])
def test_an_enlarged_picture_of_a_frame_gives_that_frame(size):
    pixels = np.random.default_rng(0).integers(256, size=size, dtype=np.uint8)
    spaces, frame = spaces_and_frame("grey", pixels)
    for factor in (1, 2, 5):
        picture = enlarged(np.asarray(picture_of(frame, spaces)), factor)
        assert np.array_equal(frame_from(picture, spaces), frame)


def test_enlarging_a_file_of_any_other_size_changes_nothing_either(tmp_path):
    spaces, _ = spaces_and_frame("colour", np.zeros((30, 30, 3), np.uint8))
    pixels = np.random.default_rng(0).integers(256, size=(47, 47, 3), dtype=np.uint8)
    for factor in (10, 1, 2):
        enlarged(pixels, factor).save(tmp_path / f"{factor}.png")
    files = picture_files(tmp_path)
    assert [file.stem for file in files] == ["1", "2", "10"]
    assert len({read_goal_picture(file, spaces, "env").frame.tobytes() for file in files}) == 1

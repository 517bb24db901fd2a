"""Turning any Gymnasium observation into one array, the frame, by a recipe that can be saved."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from gymnasium import spaces

from glamor.data.images import resized, shrunk_size
from glamor.data.trajectory import Array
from glamor.errors import BadInput

Path: TypeAlias = tuple[str | int, ...]
Layout: TypeAlias = Literal["vector", "channels-first", "channels-last"]

MAX_IMAGE_SIDE = 8192
MAX_FEATURES = 100_000
SMALL_IMAGE_SIDE = 16  # up to here a pixel is likely a cell of a map, and no stride may skip it
STRIDE = 4  # of the first convolution, which would ignore what is left over
READABLE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def leaves(space: spaces.Space[Any], path: Path = ()) -> Iterator[tuple[Path, spaces.Space[Any]]]:
    """The spaces inside nested Dicts and Tuples, each with the keys that lead to it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from leaves(inner, (*path, key))
    else:
        yield path, space


def choices(space: spaces.Space[Any]) -> list[tuple[int, int]]:
    """The first value and the number of values of each choice in a discrete space."""
    if isinstance(space, spaces.Discrete):
        return [(int(space.start), int(space.n))]
    if isinstance(space, spaces.MultiDiscrete):
        return list(zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True))
    return []


@dataclass(frozen=True)
class Part:
    """One array or number in an observation."""

    path: Path
    shape: tuple[int, ...]
    layout: Layout = "vector"
    one_hot: tuple[tuple[int, int], ...] = ()  # the `choices` of a discrete part
    value_range: tuple[float, float] = (0, 1)  # an image's black and white, for pictures of it
    bounded: bool = True  # false if an image's space gives no usable `value_range`

    @classmethod
    def of(cls, path: Path, space: spaces.Space[Any], layout: Layout | None = None) -> Self:
        """The part for a space. By default an array's `layout` is inferred from its shape."""
        shape = space.shape or ()
        if layout == "vector" or not isinstance(space, spaces.Box) or len(shape) < 2:
            return cls(path, shape, one_hot=tuple(choices(space)))
        if len(shape) > 3 or max(shape) > MAX_IMAGE_SIDE:
            raise BadInput(
                f"an observation has shape {shape}; images have 2 or 3 dimensions of at most "
                f"{MAX_IMAGE_SIDE}, env.stack stacks them, and env.observation vector flattens it"
            )
        if not layout and space.dtype != np.uint8 and sorted(shape)[-2] < 8:
            return cls(path, shape)  # a table of features, each with a scale of its own
        low, high = float(space.low.min()), float(space.high.max())
        bounded = 0 < high - low < 2**17
        if len(shape) == 2 or not layout:
            layout = "channels-first" if _has_channels_first(shape) else "channels-last"
        return cls(
            path, shape, layout, value_range=(low, high) if bounded else (0, 1), bounded=bounded
        )

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def features(self) -> int:
        return sum(count for _, count in self.one_hot) or math.prod(self.shape)

    @property
    def image_shape(self) -> tuple[int, int, int]:
        if self.layout == "channels-first":
            return self.shape[1], self.shape[2], self.shape[0]
        return self.shape[0], self.shape[1], math.prod(self.shape[2:])

    def read(self, observation: Any, rows: tuple[int, ...] = ()) -> Array:
        """This part of an observation, or of `rows` of them, as a vector or an image [H, W, C]."""
        try:
            for key in self.path:
                observation = observation[key]
        except (KeyError, IndexError, TypeError):
            raise BadInput(f"has no part {self.name!r}") from None
        value = np.asarray(observation)
        if (shape := value.shape[len(rows) :]) != self.shape:
            where = f" in {self.name!r}" if self.path else ""
            raise BadInput(f"has shape {shape}{where}, not {self.shape}")
        if self.layout == "channels-first":
            return np.moveaxis(value, -3, -1)
        if self.layout == "channels-last":
            return value.reshape(*rows, *self.image_shape)
        value = value.reshape(*rows, -1)
        if not self.one_hot:
            return value
        ranges = enumerate(np.arange(first, first + count) for first, count in self.one_hot)
        return np.concatenate([value[..., n, None] == each for n, each in ranges], axis=-1)


@dataclass(frozen=True)
class Preprocessing:
    """How an observation becomes a frame: images resized and stacked, other parts as a vector.

    With both, the frame is the flattened image followed by the vector.
    """

    images: tuple[Part, ...] = ()
    vectors: tuple[Part, ...] = ()
    size: tuple[int, int] = (0, 0)  # of the frame's image
    dtype: Literal["uint8", "float32"] = "float32"
    rendered: bool = False  # what `render()` returns stands in for the observation
    packed: bool = False  # the pixels beside a vector are whole bytes, and are stored as bytes

    @classmethod
    def of(
        cls,
        space: spaces.Space[Any],
        keys: tuple[str, ...] = (),
        longest_side: int = 96,
        layout: Layout | None = None,
    ) -> Self:
        """The preprocessing of the parts under `keys`, by default all but text and the goal."""
        used = {
            path: leaf
            for path, leaf in leaves(space)
            if isinstance(leaf, READABLE) and "desired_goal" not in path
        }
        if missing := set(keys) - (known := {str(path[0]) for path in used if path}):
            options = f"choose from {', '.join(sorted(known))}" if known else "it is not a Dict"
            raise BadInput(f"the observation has no usable key {min(missing)!r}; {options}")
        used = {path: leaf for path, leaf in used.items() if not keys or str(path[0]) in keys}
        if not used:
            raise BadInput(f"there is no array or number to read in observations of {space}")
        parts = [Part.of(path, leaf, layout) for path, leaf in used.items()]
        vectors = tuple(part for part in parts if part.layout == "vector")
        if (features := sum(part.features for part in vectors)) > MAX_FEATURES:
            raise BadInput(
                f"observations have {features:,} features; the limit is {MAX_FEATURES:,}"
            )
        pictured = tuple(part for part in parts if part.layout != "vector")
        if not pictured:
            return cls(vectors=vectors)
        is_bytes = all(used[part.path].dtype == np.uint8 for part in pictured)
        largest = max(pictured, key=lambda part: math.prod(part.image_shape[:2]))
        size = _frame_size(largest, longest_side)
        if is_bytes and not vectors:
            return cls(pictured, vectors, size, "uint8")
        return cls(pictured, vectors, size, packed=is_bytes)

    @cached_property
    def image_shape(self) -> tuple[int, ...]:
        channels = sum(part.image_shape[2] for part in self.images)
        return () if channels == 0 else self.size if channels == 1 else (*self.size, channels)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        features = sum(part.features for part in self.vectors)
        pixels = math.prod(self.image_shape) if self.images else 0
        return (pixels + features,) if features else self.image_shape

    def positions(self) -> dict[Path, Array]:
        """The indices of each part's values in the flattened frame."""
        found, first = {}, 0
        pixels = np.arange(math.prod(self.image_shape) if self.images else 0)
        for part in self.images:
            channels = pixels.reshape(math.prod(self.size), -1)
            found[part.path] = channels[:, first : (first := first + part.image_shape[2])].ravel()
        first = len(pixels)
        for part in self.vectors:
            found[part.path] = np.arange(first, first := first + part.features)
        return found

    def frame(self, observation: Any, rows: tuple[int, ...] = ()) -> Array:
        """The frame of an observation, or of `rows` of them, as a new array.

        Error messages continue "the observation".
        """
        arrays = [part.read(observation, rows) for part in self.vectors]
        if self.images:
            layers = [self._fitted(part.read(observation, rows)) for part in self.images]
            image = np.concatenate(layers, axis=-1)
            if not arrays:
                return image.reshape(*rows, *self.image_shape)
            arrays.insert(0, image.reshape(*rows, -1))
        return np.concatenate(arrays, axis=-1, dtype=np.float32)

    def _fitted(self, image: Array) -> Array:
        dtype = "uint8" if self.packed else self.dtype
        if image.dtype.kind == "f" and dtype == "uint8":
            raise BadInput("holds floats where its space has uint8")
        if image.ndim > 3 and image.shape[1:3] != self.size:
            return np.stack([self._fitted(each) for each in image])
        image = image.astype(dtype, copy=False)
        return image if image.ndim > 3 else resized(image, *self.size)


def _frame_size(part: Part, longest_side: int) -> tuple[int, int]:
    height, width = shrunk_size(*part.image_shape[:2], longest_side)
    if max(height, width) <= SMALL_IMAGE_SIDE:
        return height, width
    return STRIDE * math.ceil(height / STRIDE), STRIDE * math.ceil(width / STRIDE)


def _has_channels_first(shape: tuple[int, ...]) -> bool:
    """Two equal sides are height and width; otherwise channels are the shorter end."""
    if len(shape) < 3 or shape[0] == shape[1]:
        return False
    return shape[1] == shape[2] or shape[0] < shape[2]

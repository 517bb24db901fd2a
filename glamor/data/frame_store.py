"""A queue of frames that holds a row of pixels only where it differs from the frame before.

Most of a screen stays as it was, so this takes a fraction of the raw frames' memory, and reading
a frame is still one gather.
"""

import math
import mmap

import numpy as np

from glamor.data.trajectory import Array


class FrameStore:
    """A queue of `capacity` frames, the oldest at 0. Up to `longest` in a row share rows."""

    def __init__(self, shape: tuple[int, ...], dtype: str, capacity: int, longest: int) -> None:
        self._shape, self._capacity, self._longest = shape, capacity, longest
        height = shape[0] if len(shape) > 1 else 1
        # The ring of rows has room for frames that share nothing. Only pages in use take memory.
        size = capacity * math.prod(shape) * np.dtype(dtype).itemsize
        self._memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        self._rows = np.frombuffer(self._memory, dtype).reshape(capacity * height, -1)
        # Rings over frames: where the stretch's rows begin, and which of them make up the frame.
        self._bases = np.zeros(capacity, np.int64)
        self._offsets = np.zeros((capacity, height), np.min_scalar_type(longest * height))
        self._oldest = self._count = self._next_row = 0

    def __len__(self) -> int:
        return self._count

    def append(self, episode: Array) -> None:
        """Add an episode's frames. There must be room for them."""
        for first in range(0, len(episode), self._longest):
            self._append_stretch(episode[first : first + self._longest])

    def _append_stretch(self, frames: Array) -> None:
        rows = np.ascontiguousarray(frames, self._rows.dtype)
        rows = rows.reshape(len(frames), -1, self._rows.shape[1])
        bits = rows.view(np.uint8)  # so that −0.0 and NaN come back as they were
        is_new = np.ones(rows.shape[:2], bool)
        is_new[1:] = (bits[1:] != bits[:-1]).any(axis=2)
        numbers = np.cumsum(is_new).reshape(is_new.shape) - 1
        places = self._places(np.arange(self._count, self._count + len(frames)))
        self._bases[places] = self._next_row
        self._offsets[places] = np.maximum.accumulate(numbers * is_new)
        self._rows[(self._next_row + numbers[is_new]) % len(self._rows)] = rows[is_new]
        self._next_row += int(numbers[-1, -1]) + 1
        self._count += len(frames)

    def drop_oldest(self, count: int) -> None:
        """Forget `count` frames, which must be complete episodes, and free their memory."""
        if count == 0:
            return
        self._oldest, self._count = (self._oldest + count) % self._capacity, self._count - count
        first_row = int(self._bases[self._oldest]) if self._count else self._next_row
        row_bytes, size = self._rows.strides[0], len(self._memory)
        start = self._next_row * row_bytes % size
        end = start + size - (self._next_row - first_row) * row_bytes
        for low, high in ((start, min(end, size)), (0, end - size)):
            low, high = low + -low % mmap.PAGESIZE, high - high % mmap.PAGESIZE
            if low < high:
                self._memory.madvise(mmap.MADV_DONTNEED, low, high - low)

    def take(self, frames: Array) -> Array:
        places = self._places(frames)
        rows = (self._bases[places] % len(self._rows))[..., None] + self._offsets[places]
        pixels: Array = self._rows.take(rows, axis=0, mode="wrap")
        return pixels.reshape(*frames.shape, *self._shape)

    def _places(self, frames: Array) -> Array:
        places: Array = (self._oldest + frames) % self._capacity
        return places


class PackedStore:
    """A `FrameStore` of float32 frames that are pixels and then a vector. Pixels take a byte."""

    def __init__(self, image: tuple[int, ...], size: int, capacity: int, longest: int) -> None:
        self._pixels, self._shape = math.prod(image), image
        self._images = FrameStore(image, "uint8", capacity, longest)
        self._vectors = FrameStore((size - self._pixels,), "float32", capacity, longest)

    def __len__(self) -> int:
        return len(self._images)

    def append(self, episode: Array) -> None:
        self._images.append(episode[:, : self._pixels].round().reshape(-1, *self._shape))
        self._vectors.append(episode[:, self._pixels :])

    def drop_oldest(self, count: int) -> None:
        self._images.drop_oldest(count)
        self._vectors.drop_oldest(count)

    def take(self, frames: Array) -> Array:
        pixels = self._images.take(frames).reshape(*frames.shape, self._pixels)
        return np.concatenate([pixels, self._vectors.take(frames)], axis=-1)

"""A dataset in one .npz file, with a row for each observation."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from glamor.data.action_map import MAX_ACTIONS, ActionMap
from glamor.data.trajectory import Array
from glamor.datasets.dataset import Dataset, Recorded
from glamor.errors import BadInput, describe

NEEDED = ("observations", "actions", "terminals")
OPTIONAL = ("labels", "rewards", "probabilities", "timeouts", "truncations")
MEMORY_SHARE = 0.5  # of what is free; the buffer needs room too


def open_npz(path: Path, free_memory: int) -> Dataset:
    arrays, ignored = _read(path, free_memory)
    for name in NEEDED:
        if name not in arrays and not (name == "observations" and _under(arrays, name)):
            others = f"; it has {', '.join([*arrays, *ignored]) or 'no arrays'}"
            raise BadInput(f"{path} has no array {name!r}{others}")
    rows = len(arrays["terminals"])
    for name, array in arrays.items():
        if len(array) != rows:
            raise BadInput(
                f"{path}: {name} has {len(array):,} rows and terminals {rows:,}; give each array a "
                "row for every observation, an episode's last included"
            )
    if "truncations" in arrays:  # Gymnasium's word
        arrays["timeouts"] = arrays["truncations"]
    terminals, timeouts = (_flags(path, arrays, name) for name in ("terminals", "timeouts"))
    is_last = terminals | timeouts
    if is_last.all():
        raise BadInput(f"{path} holds no step; terminals must be true on last rows only")
    if not is_last[-1]:
        raise BadInput(
            f"{path}, episode {is_last.sum()}: terminals is false on the file's last row; "
            "it must be true on each episode's last row"
        )
    ends = np.flatnonzero(is_last)
    starts = np.append(0, ends[:-1] + 1)
    parts, labels = _under(arrays, "observations"), _labels(arrays)

    def episodes() -> Iterator[Recorded]:
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            seen, done = slice(start, end + 1), slice(start, end)
            yield Recorded(
                {key: each[seen] for key, each in parts.items()} or arrays["observations"][seen],
                arrays["actions"][done],
                rewards=arrays["rewards"][done] if "rewards" in arrays else None,
                probabilities=arrays["probabilities"][done] if "probabilities" in arrays else None,
                labels={name: values[seen] for name, values in labels.items()},
                terminated=not timeouts[end] if "timeouts" in arrays else None,
            )

    observed = (
        spaces.Dict({key: _observation_space(each) for key, each in parts.items()})
        if parts
        else _observation_space(arrays["observations"])
    )
    notes = [f"the arrays {', '.join(ignored)} are not read"] if ignored else []
    lengths, (acted, choices) = (ends - starts).tolist(), _actions(arrays["actions"][~is_last])
    if isinstance(acted, spaces.Discrete) and acted.start == 0:  # the last may never be taken
        acted = spaces.Discrete(max(int(acted.n), arrays.get("probabilities", ends)[0].size))
    return Dataset(
        path,
        "an .npz file",
        lengths,
        observed,
        acted,
        episodes,
        notes=tuple(notes),
        declared=False,
        action_map=choices,
    )


def _read(path: Path, free_memory: int) -> tuple[dict[str, Array], list[str]]:
    """The arrays that glamor reads, and the names of the others."""
    name, arrays = "", {}
    try:
        with np.load(path) as file:
            names = [each for each in file if each.split("/")[0] in (*NEEDED, *OPTIONAL)]
            size = sum(file.zip.getinfo(f"{each}.npy").file_size for each in names)
            if size > MEMORY_SHARE * free_memory:
                raise BadInput(
                    f"{path} unpacks to {size / 1e9:,.1f} GB and {free_memory / 1e9:,.1f} GB is "
                    "free; save it as a Minari dataset, which is read an episode at a time"
                )
            for name in names:
                arrays[name] = file[name]
            ignored = [each for each in file if each not in arrays]
    except BadInput:
        raise
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        fault = "it holds Python objects, not numbers" if "pickle" in str(error) else None
        raise BadInput(f"{path}: cannot read {name or 'it'}: {fault or describe(error)}") from None
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf" or array.ndim == 0:
            raise BadInput(
                f"{path}: {name} is {array.dtype} of shape {array.shape}; give rows of numbers"
            )
    return arrays, ignored


def _under(arrays: Mapping[str, Array], name: str) -> dict[str, Array]:
    prefix = f"{name}/"
    return {key.removeprefix(prefix): x for key, x in arrays.items() if key.startswith(prefix)}


def _flags(path: Path, arrays: Mapping[str, Array], name: str) -> Array:
    rows = len(arrays["terminals"])
    values = arrays.get(name, np.zeros(rows, bool))
    if values.size != rows or not np.isin(values, (0, 1)).all():
        raise BadInput(f"{path}: {name} must have one true or false, or 1 or 0, in each row")
    return values.ravel().astype(bool)


def _labels(arrays: Mapping[str, Array]) -> dict[str, Array]:
    return _under(arrays, "labels") | ({"label": arrays["labels"]} if "labels" in arrays else {})


def _observation_space(values: Array) -> Space[Any]:
    if values.ndim == 1 and values.dtype.kind in "iu":
        return _discrete(values)
    if values.dtype == np.uint8:
        return spaces.Box(0, 255, values.shape[1:], np.uint8)
    return _box(values.min(), values.max(), values.shape[1:])


def _actions(values: Array) -> tuple[Space[Any], ActionMap | None]:
    """The action space that `values` suggest, and their own choices if it does not list them."""
    values = values[np.isfinite(values).reshape(len(values), -1).all(1)]  # refused later, by place
    if len(values) == 0:
        return spaces.Discrete(1), None
    if values.dtype.kind == "f":
        box = _box(values.min(0), values.max(0), values.shape[1:])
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

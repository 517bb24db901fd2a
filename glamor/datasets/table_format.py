"""A dataset as named arrays with a row for each step: glamor's own, D4RL's and OGBench's."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from glamor.data.trajectory import Array
from glamor.datasets.array_files import Rows, check_numbers
from glamor.datasets.dataset import Dataset, Recorded
from glamor.datasets.inferred_spaces import action_space, observation_space
from glamor.errors import BadInput

NEEDED = ("observations", "actions", "terminals")
OPTIONAL = ("next_observations", "timeouts", "truncations", "valids")
EXTRAS = ("labels", "rewards", "probabilities")
MEMORY_SHARE = 0.1  # of what is free; larger observations are read an episode at a time
BLOCK = 1000  # rows


def open_table(path: Path, kind: str, stored: Mapping[str, Rows], free_memory: int) -> Dataset:
    arrays = _read(path, stored, free_memory)
    seen, following = _under(arrays, "observations"), _under(arrays, "next_observations")
    shapes = [{key: each.shape for key, each in x.items()} for x in (seen, following)]
    if following and shapes[0] != shapes[1]:
        raise BadInput(f"{path}: next_observations must have the keys and shapes of observations")
    ignored = dict.fromkeys(name.split("/")[0] for name in stored if name not in arrays)
    notes = [f"the arrays {', '.join(ignored)} are not read"] if ignored else []
    ends, has_next, terminated = _endings(path, arrays, notes)
    starts, stops = np.append(0, ends[:-1] + 1), ends + has_next  # of each episode's actions
    is_played = np.ones(ends[-1] + 1, bool)
    is_played[ends] = has_next
    if not is_played.any():
        raise BadInput(f"{path} holds no step; terminals must be true on last rows only")
    labels = {key or "label": each for key, each in _under(arrays, "labels").items()}

    def episodes() -> Iterator[Recorded]:
        for number, (start, end, stop) in enumerate(np.stack([starts, ends, stops], 1).tolist()):
            rows, done = slice(start, end + 1), slice(start, stop)
            parts = {key: each[rows] for key, each in seen.items()}
            known = {name: values[rows] for name, values in labels.items()}
            if stop > end:
                parts = {k: np.concatenate([x, following[k][end:stop]]) for k, x in parts.items()}
                known = {k: np.concatenate([x, np.nan * x[:1]]) for k, x in known.items()}
            yield Recorded(
                parts.get("", parts),
                arrays["actions"][done],
                rewards=arrays["rewards"][done] if "rewards" in arrays else None,
                probabilities=arrays["probabilities"][done] if "probabilities" in arrays else None,
                labels=known,
                terminated=None if terminated is None else bool(terminated[number]),
            )

    observed = {
        key: observation_space(each if isinstance(each, np.ndarray) else each[:BLOCK])
        for key, each in seen.items()
    }
    acted, choices = action_space(arrays["actions"][is_played])
    if isinstance(acted, spaces.Discrete) and acted.start == 0:  # the last may never be taken
        acted = spaces.Discrete(max(int(acted.n), arrays.get("probabilities", ends)[0].size))
    return Dataset(
        path,
        kind,
        (stops - starts).tolist(),
        observed[""] if "" in observed else spaces.Dict(observed),
        acted,
        episodes,
        notes=tuple(notes),
        declared=False,
        action_map=choices,
    )


def _read(path: Path, stored: Mapping[str, Rows], free_memory: int) -> dict[str, Any]:
    """The arrays that glamor reads, checked, and in memory but for large observations."""
    for name in NEEDED:
        if name not in stored and not (name == "observations" and _under(stored, name)):
            others = ", ".join(list(stored)[:12]) or "no arrays"
            raise BadInput(f"{path} has no array {name!r}; it has {others}")
    used = {k: x for k, x in stored.items() if k.split("/")[0] in (*NEEDED, *OPTIONAL, *EXTRAS)}
    for name, array in used.items():
        check_numbers(path, name, array)
    rows = used["terminals"].shape[0]
    for name, array in used.items():
        if array.shape[0] != rows or rows == 0:
            raise BadInput(
                f"{path}: {name} has {array.shape[0]:,} rows and terminals {rows:,}; give each "
                "array a row for every observation, an episode's last included"
            )
    is_large = sum(each.nbytes for each in used.values()) > MEMORY_SHARE * free_memory
    return {
        name: array if is_large and "observations" in name and array.shape[1:] else array[:]
        for name, array in used.items()
    }


def _endings(
    path: Path, arrays: Mapping[str, Any], notes: list[str]
) -> tuple[Array, Array, Array | None]:
    """Each episode's last row, whether its next observation is known, and whether it terminated."""
    cut_name = "truncations" if "truncations" in arrays else "timeouts"  # Gymnasium's word, or ours
    terminals, timeouts = (_flags(path, arrays, name) for name in ("terminals", cut_name))
    if "valids" in arrays:  # OGBench's compact form, whose terminals also mark the row before
        terminals = ~_flags(path, arrays, "valids")
    seen, following = _under(arrays, "observations"), _under(arrays, "next_observations")
    breaks = _breaks(seen, following, len(terminals))
    unflagged = breaks & ~terminals & ~timeouts
    if unflagged.mean() > 0.5:
        raise BadInput(
            f"{path}: most rows' next_observations are not the next row's observations; "
            "give whole episodes in order, not shuffled transitions"
        )
    # Where nothing else ends an episode, terminals also stand for time limits.
    tells_endings = cut_name in arrays or unflagged.any()
    if tells_endings and _play_goes_on(seen, terminals & ~timeouts, ~(timeouts | breaks)):
        notes.append("observations do not jump after its terminals, so those end no episode")
        terminals = np.zeros_like(terminals)
    is_last = terminals | timeouts | breaks
    if not is_last[-1]:
        notes.append("its last episode has no end flag, and is read as cut off")
    ends = np.append(np.flatnonzero(is_last[:-1]), len(is_last) - 1)
    has_next = np.full(len(ends), bool(following))
    if following and not (breaks & terminals).any():  # next_observations hold the next start there
        has_next[:-1] &= ~terminals[ends[:-1]]
    if following and not (breaks & timeouts).any():
        has_next[:-1] &= ~timeouts[ends[:-1]]
    return ends, has_next, (terminals & ~timeouts)[ends] if tells_endings else None


def _breaks(seen: Mapping[str, Rows], following: Mapping[str, Rows], rows: int) -> Array:
    """Whether each row's next observation differs from the next row's observation."""
    breaks = np.zeros(rows, bool)
    for key, values in following.items():
        for first in range(0, rows - 1, BLOCK):
            last = min(first + BLOCK, rows - 1)
            given, found = values[first:last], seen[key][first + 1 : last + 1]
            is_float = "f" in (given.dtype.kind, found.dtype.kind)
            same = np.isclose(given, found, 1e-6, equal_nan=True) if is_float else given == found
            breaks[first:last] |= ~same.reshape(last - first, -1).all(1)
    return breaks


def _play_goes_on(seen: Mapping[str, Any], flagged: Array, is_joined: Array) -> bool:
    """Whether smooth observations go on smoothly after the `flagged` rows, as in D4RL's antmaze."""
    rows, ordinary = (
        np.flatnonzero(x[:-1])[: 100 * BLOCK] for x in (flagged, is_joined & ~flagged)
    )
    vectors = [x for x in seen.values() if len(x.shape) == 2 and x.dtype.kind == "f"]
    if not (vectors and len(rows) and len(ordinary) >= 100):
        return False
    end = max(rows[-1], ordinary[-1]) + 2
    values = np.concatenate([each[:end] for each in vectors], axis=1)
    limits = np.quantile(np.abs(values[ordinary + 1] - values[ordinary]), 0.999, axis=0)
    is_smooth = ((limits > 0) & (limits < values[ordinary].std(0))).any() and (values % 1).any()
    jumps = (np.abs(values[rows + 1] - values[rows]) > limits).any(1)
    return bool(is_smooth and jumps.mean() < 0.25)


def _under(arrays: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The arrays `name/KEY` by their keys, and the array `name` under an empty one."""
    return {key[len(name) + 1 :]: x for key, x in arrays.items() if key.split("/")[0] == name}


def _flags(path: Path, arrays: Mapping[str, Array], name: str) -> Array:
    rows = len(arrays["terminals"])
    values = arrays.get(name, np.zeros(rows, bool))
    if values.size != rows or not np.isin(values, (0, 1)).all():
        raise BadInput(f"{path}: {name} must have one true or false, or 1 or 0, in each row")
    return values.ravel().astype(bool)

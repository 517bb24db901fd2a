"""robomimic's HDF5 files, which have a group `data/demo_N` for each demonstration."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from gymnasium import spaces

from glamor.datasets.array_files import Rows, check_numbers
from glamor.datasets.dataset import Dataset, Recorded
from glamor.datasets.inferred_spaces import action_space, observation_space
from glamor.errors import BadInput


def is_robomimic(arrays: Mapping[str, Rows]) -> bool:
    return any(name.startswith("data/demo_") for name in arrays)


def open_robomimic(path: Path, arrays: Mapping[str, Rows], mask: str) -> Dataset:
    """The demonstrations, or those that a `mask` lists. `dones` mean success, and are not read."""
    demos, masks = defaultdict[str, dict[str, Rows]](dict), dict[str, set[str]]()
    for name, array in arrays.items():
        match name.split("/", 2):
            case ["data", demo, field]:
                demos[demo][field] = array
            case ["mask", key]:
                masks[key] = set(array[:].astype(bytes).astype(str).tolist())
    if mask and not masks.get(mask, set()) & demos.keys():
        known = ", ".join(masks) or "none"
        raise BadInput(f"{path} has no demonstrations in a mask {mask!r}; its masks are {known}")
    names = [each for each in demos if not mask or each in masks[mask]]
    names.sort(key=lambda name: (len(name), name))  # demo_2 comes before demo_10
    first = demos[names[0]]
    keys = [x[4:] for x in first if x.startswith("obs/") and first[x].dtype.kind in "biuf"]
    if not keys:
        raise BadInput(
            f"{path} has no observations; make them with robomimic's dataset_states_to_obs.py"
        )
    has_next = all(f"next_obs/{key}" in first for key in keys)
    fields = [f"{group}/{key}" for group in ("obs", "next_obs")[: 1 + has_next] for key in keys]
    for name in names:
        _check_demo(path, name, demos[name], first, ["actions", *fields])
    actions = [demos[name]["actions"][: None if has_next else -1] for name in names]

    def episodes() -> Iterator[Recorded]:
        for demo, played in zip((demos[name] for name in names), actions, strict=True):
            seen = {key: demo[f"obs/{key}"][:] for key in keys}
            if has_next:
                seen = {k: np.concatenate([x, demo[f"next_obs/{k}"][-1:]]) for k, x in seen.items()}
            rewards = demo["rewards"][: len(played)] if "rewards" in demo else None
            yield Recorded(seen, played, rewards, terminated=False)

    samples = {key: first[f"obs/{key}"][:] for key in keys}
    observed = {
        key: observation_space(each if each.ndim > 1 else each.astype(np.float32))
        for key, each in samples.items()
    }
    acted, choices = action_space(np.concatenate(actions))
    valid = masks.get(f"{mask}_valid" if mask else "valid", set())
    held_out = frozenset(number for number, name in enumerate(names) if name in valid)
    notes = [f"it has the masks {', '.join(masks)}; data.mask reads only one"] if masks else []
    return Dataset(
        path,
        "a robomimic file",
        [len(each) for each in actions],
        spaces.Dict(observed),
        acted,
        episodes,
        notes=() if mask else tuple(notes),
        declared=False,
        action_map=choices,
        held_out=held_out,
    )


def _check_demo(
    path: Path, name: str, demo: Mapping[str, Rows], first: Mapping[str, Rows], fields: list[str]
) -> None:
    for field in fields:
        if field not in demo:
            raise BadInput(f"{path}: {name} has no {field}")
        check_numbers(path, f"{name}/{field}", demo[field])
        if demo[field].shape != (shape := (demo["actions"].shape[0], *first[field].shape[1:])):
            raise BadInput(f"{path}: {name}/{field} has shape {demo[field].shape}, not {shape}")

"""Reading Minari datasets, and writing them with every field of glamor's episodes."""

import json
import os
import re
import shutil
from collections.abc import Container, Iterator, Mapping
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from glamor.data.preprocessing import leaves
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Trajectory
from glamor.datasets.dataset import Dataset, Recorded, own_spaces
from glamor.datasets.reading import DatasetReader
from glamor.errors import BadInput, describe

SPACES_KEY, LACKS_KEY = "glamor_spaces", "glamor_lacks"
_FAULTS = (OSError, ValueError, KeyError, TypeError, AssertionError, ImportError, RuntimeError)


def data_directory(path: Path) -> Path | None:
    """The data folder of the Minari dataset at `path`, or of the local one with that id."""
    home = Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")
    places = [path / "data", path] if path.exists() else [home / path / "data"]
    return next((each for each in places if (each / "metadata.json").is_file()), None)


def open_minari(path: Path, directory: Path) -> Dataset:
    _check_installed()
    from minari.dataset.minari_storage import MinariStorage, is_image_space

    try:
        metadata = MinariStorage.read_raw_metadata(directory)
        if not {"observation_space", "action_space"} <= metadata.keys():
            raise ValueError("it has no spaces, and Minari would run its environment to get them")
        storage = MinariStorage.read(directory)
        numbers = range(storage.total_episodes)
        details = list(storage.get_episode_metadata(numbers))
        lengths = [int(each["total_steps"]) for each in details]
        has_infos = all(each.get("infos") for each in storage.get_episodes(numbers[:1]))
        saved = metadata.get(SPACES_KEY)
        spaces = TypeAdapter(Spaces).validate_json(saved) if saved else None
    except _FAULTS as error:
        raise BadInput(
            f"{path} is not a complete Minari dataset ({describe(error):.300})"
        ) from None

    def episodes() -> Iterator[Recorded]:
        stored = iter(storage.get_episodes(numbers))
        for number, detail in enumerate(details):
            try:
                recorded = _recorded(next(stored), detail, metadata.get(LACKS_KEY, ()))
            except _FAULTS as error:
                raise BadInput(f"{path}, episode {number}: {describe(error):.300}") from None
            yield recorded

    observed, notes = storage.observation_space, []
    if storage.jpeg_encoding and any(is_image_space(each) for _, each in leaves(observed)):
        notes.append(
            "its pictures are stored as JPEG, and so differ from live ones; "
            "record with jpeg_encoding=False"
        )
    if not (has_infos or spaces):
        notes.append("it has no infos, and so no labels; record with record_infos=True")
    kind = "a Minari dataset"
    return Dataset(
        path, kind, lengths, observed, storage.action_space, episodes, spaces, tuple(notes)
    )


def _recorded(
    episode: Mapping[str, Any], detail: Mapping[str, Any], lacks: Container[str]
) -> Recorded:
    infos, unplayed = episode.get("infos") or {}, detail.get("unplayed")
    labels, probabilities = infos.get("labels"), infos.get("probabilities")
    return Recorded(
        episode["observations"],
        episode["actions"],
        None if "rewards" in lacks else episode["rewards"],
        labels if isinstance(labels, Mapping) else {},
        None if probabilities is None else probabilities[1:],  # a step's info follows its action
        None if "endings" in lacks else bool(np.any(episode["terminations"][-1:])),
        None if unplayed is None else np.array(json.loads(unplayed)),
        detail.get("seed") or 0,
    )


def write_minari(path: Path, episodes: DatasetReader) -> None:
    """Write a new dataset atomically. Its id is the folder's name."""
    if not re.fullmatch(r"[-\w]+-v[0-9]+", path.name):
        name = re.sub(r"[^-\w]", "_", path.name).removesuffix("-v") or "dataset"
        raise BadInput(
            f"Minari cannot list a folder that holds a dataset named {path.name!r}; "
            f"give a name with a version, such as {path.parent / name}-v0"
        )
    _check_installed()
    import minari
    from minari.dataset.minari_storage import MinariStorage

    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    partial.mkdir(parents=True)
    spaces, unplayed = episodes.spaces, []

    def buffers() -> Iterator[Any]:
        for each in episodes:
            unplayed.append({"unplayed": json.dumps(each.unplayed.tolist())})
            yield _buffer(each)

    try:
        # Its own `create_dataset_from_buffers` writes only under Minari's home folder.
        data = (partial / "data").absolute()
        storage = MinariStorage.new(data, *own_spaces(spaces), jpeg_encoding=False)
        identity = {"dataset_id": path.name, "minari_version": minari.__version__}
        storage.update_metadata(identity | {SPACES_KEY: json.dumps(asdict(spaces))})
        storage.update_episodes(buffers())
        storage.update_episode_metadata(unplayed)
        storage.update_metadata(
            {LACKS_KEY: sorted(episodes.lacks)}
        )  # Minari stores zeros for these
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _buffer(episode: Trajectory) -> Any:
    from minari.data_collector import EpisodeBuffer

    is_last = np.arange(len(episode)) == len(episode) - 1
    infos: dict[str, Any] = {"labels": episode.labels}
    if np.isfinite(episode.probabilities).any():
        infos["probabilities"] = np.append(np.nan, episode.probabilities)
    fields: dict[str, Any] = {
        "observations": episode.frames,
        "actions": episode.actions,
        "rewards": episode.rewards,
        "terminations": is_last & episode.terminated,
        "truncations": is_last & (not episode.terminated),
    }
    return EpisodeBuffer(seed=episode.reset_seed, infos=infos, **fields)


def _check_installed() -> None:
    if not (find_spec("minari") and find_spec("h5py")):
        raise BadInput(
            "Minari datasets need the `data` extra; "
            "run `pip install -e '.[data]'` in glamor's folder"
        )

"""Collected episodes on disk, many to a file."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from glamor.data.trajectory import Array, Trajectory, episode_fault, joined_labels
from glamor.runs.files import read_arrays, write_arrays

FILE_BYTES = 2**23  # of frames, before compression
FILE_EPISODES = 4096
FEWEST_PIXELS = 64
_FIELDS = ("frames", "actions", "rewards", "unplayed", "probabilities")
_LABEL = "labels/"


def write_episodes(path: Path, episodes: Sequence[Trajectory]) -> None:
    """Write what the environment was given and gave back, but no goals, plans or pictures."""
    arrays = {name: np.concatenate([getattr(each, name) for each in episodes]) for name in _FIELDS}
    arrays |= {_LABEL + name: values for name, values in joined_labels(episodes).items()}
    if pixels := _byte_columns(frames := arrays["frames"]):
        arrays |= {"pixels": frames[:, :pixels].astype(np.uint8), "frames": frames[:, pixels:]}
    notes = {
        "steps": [len(each) for each in episodes],
        "unplayed": [len(each.unplayed) for each in episodes],
        "terminated": [each.terminated for each in episodes],
        "reset_seed": [each.reset_seed for each in episodes],
    }
    write_arrays(path, arrays, notes)


def _byte_columns(frames: Array) -> int:
    """How many leading columns of float32 frames are whole bytes, if they are as many as pixels."""
    if frames.dtype != np.float32 or frames.ndim != 2 or frames.shape[1] <= FEWEST_PIXELS:
        return 0
    with np.errstate(invalid="ignore"):
        is_byte = ((frames.astype(np.uint8) == frames) & ~np.signbit(frames)).all(0)
    count = int(np.append(is_byte, False).argmin())
    return count if count >= FEWEST_PIXELS else 0


def read_episodes(path: Path) -> Iterator[Trajectory]:
    """The file's episodes, less any that are not finite, which earlier versions stored."""
    return (each for each in read_all_episodes(path) if not each.glitch)


def read_all_episodes(path: Path) -> Iterator[Trajectory]:
    """The file's episodes. One that is not finite comes without steps, and names its glitch."""
    arrays, notes = read_arrays(path)
    if "pixels" in arrays:
        arrays["frames"] = np.concatenate([arrays.pop("pixels"), arrays["frames"]], axis=1)
    steps = np.array(notes["steps"])
    arrays.setdefault("probabilities", np.full(steps.sum(), np.nan))  # before format 4
    sizes = dict.fromkeys(_FIELDS[1:], steps) | {"unplayed": notes["unplayed"]}
    parts: dict[str, list[Array]] = {
        name: np.split(array, np.cumsum(sizes.get(name, steps + 1))[:-1])
        for name, array in arrays.items()
    }
    labels = [name for name in parts if name.startswith(_LABEL)]
    for number in range(len(steps)):
        frames, actions, rewards = (parts[name][number] for name in _FIELDS[:3])
        if fault := episode_fault(frames, rewards):
            glitch = f"episode {number} of {path.name}, {fault}"
            yield Trajectory(np.zeros_like(frames[:1]), actions[:0], rewards[:0], {}, glitch=glitch)
            continue
        yield Trajectory(
            frames=frames,
            actions=actions,
            rewards=rewards,
            labels={name.removeprefix(_LABEL): parts[name][number] for name in labels},
            terminated=notes["terminated"][number],
            unplayed=parts["unplayed"][number],
            reset_seed=notes["reset_seed"][number],
            probabilities=parts["probabilities"][number],
        )


def fills_a_file(episodes: int, frame_bytes: int) -> bool:
    return frame_bytes >= FILE_BYTES or episodes >= FILE_EPISODES


def in_files(episodes: Iterable[tuple[str, Trajectory]]) -> Iterator[tuple[str, list[Trajectory]]]:
    """Group named episodes by name, in lists that each fill a file."""
    waiting, sizes = defaultdict[str, list[Trajectory]](list), Counter[str]()
    for name, episode in episodes:
        waiting[name].append(episode)
        sizes[name] += episode.frames.nbytes
        if fills_a_file(len(waiting[name]), sizes[name]):
            del sizes[name]
            yield name, waiting.pop(name)
    yield from waiting.items()

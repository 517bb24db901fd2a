"""How much a run trains on its dataset, and how the dataset reaches the buffer."""

import math
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from glamor.config.overrides import as_table, flatten, with_dotted
from glamor.config.presets import PRESETS, preset_behind
from glamor.config.schema import Config, DataConfig
from glamor.console import say
from glamor.data.spaces import Spaces
from glamor.datasets.dataset import Dataset
from glamor.datasets.opening import open_dataset
from glamor.datasets.reading import DatasetReader
from glamor.datasets.replay import DatasetCopy, Pace, Replay, training_steps
from glamor.errors import BadInput
from glamor.jobs.hardware import free_memory

MEMORY_SHARE = 0.5  # of what is free; a larger dataset streams through the buffer


def with_dataset_budget(config: Config, given: Iterable[str]) -> Config:
    """`config` with enough steps to learn from its whole dataset, and a schedule to match.

    Settings whose dotted keys the user has `given` stay. The learning rate's schedule does not
    depend on `steps`, so a command with other steps still means the same run.
    """
    if not config.data.path:
        return config
    given, data = set(given), config.data
    if data.updates or data.passes or data.counts_updates:
        return _with_updates_budget(config, given)
    steps = config.data.online_from or _training_steps(config.data)
    # The steps that are read last must stay in the buffer for as long as the first did.
    needed = steps + min(steps, config.buffer.capacity)
    schedule = config.optimiser.rate_share
    changes = {} if "steps" in given else {"steps": max(config.steps, needed)}
    key = "optimiser.rate_share"
    if 0 < schedule.to_step < needed and not given & {key, f"{key}.from_step", f"{key}.to_step"}:
        changes[f"{key}.from_step"] = schedule.from_step * needed // schedule.to_step
        changes[f"{key}.to_step"] = needed
    return with_dotted(config, changes)


def _with_updates_budget(config: Config, given: set[str]) -> Config:
    """`config` with its updates or passes as its steps, which a later launch may then change.

    Rows, snapshots and evaluations stay as many as they were, but for those that were `given`.
    """
    data, named = config.data, given & {"data.updates", "data.passes"}
    if data.online_from:
        raise BadInput(
            "data.online_from counts steps, not updates; give --data.updates 0 --data.passes 0, "
            "or go online later with `glamor finetune`"
        )
    if data.updates and data.passes and len(named) != 1:
        raise BadInput("give data.updates or data.passes, not both")
    steps = data.updates or config.steps
    if "steps" in given and not named:
        steps = config.steps
    elif data.passes and not (data.updates and "data.updates" in named):
        steps = math.ceil(data.passes * _training_steps(data) / config.loop.batch_size)
    if not data.counts_updates:
        planned = preset_behind(config).steps if "steps" in given else config.steps
        config = _with_intervals_scaled(config, steps / planned, given)
    data = replace(data, updates=0, passes=0.0, counts_updates=True)
    return replace(config, steps=steps, data=data)


def with_online_budget(config: Config) -> Config:
    """`config`, whose steps were updates, with a budget and intervals for the agent's own play."""
    preset = preset_behind(config)
    if preset.data.updates:  # so the preset has no budget of steps, nor a schedule in them
        preset = PRESETS["continuous"]
        rate = replace(config.optimiser, rate_share=preset.optimiser.rate_share)
        config = replace(config, optimiser=rate)
    return replace(_with_intervals_scaled(config, preset.steps / config.steps), steps=preset.steps)


def _with_intervals_scaled(config: Config, factor: float, given: Collection[str] = ()) -> Config:
    intervals = {
        key: math.ceil(every * factor)
        for key, every in flatten(as_table(config))
        if re.fullmatch(r"logging\.(snapshot_)?every|evaluators\.[^.]+\.every", key)
        if every and key not in given
    }
    return with_dotted(config, intervals)


@lru_cache  # a sweep asks once for each run; the key holds the dataset's checksum
def _training_steps(data: DataConfig) -> int:
    return training_steps(open_data(data), data.held_out)


def open_data(data: DataConfig) -> Dataset:
    return open_dataset(Path(data.path), free_memory(), data.mask)


def import_dataset(
    dataset: Dataset | None, copy: DatasetCopy, config: Config, spaces: Spaces
) -> None:
    """Check the dataset and write the run's copy, unless it has one. Says how it will be used."""
    if not copy.is_complete():
        dataset = dataset or open_data(config.data)
        size = (sum(dataset.lengths) + len(dataset.lengths)) * spaces.frame_bytes
        room = min(MEMORY_SHARE * free_memory(), config.buffer.max_gigabytes * 1e9 or math.inf)
        reader, capacity = DatasetReader(dataset, spaces), config.buffer.frames(spaces.frame_bytes)
        copy.write(reader, config.data.held_out, capacity, loads=size <= room)
        for line in reader.remarks():
            say(f"{config.data.path}: {line}")
    data, loop, steps = config.data, config.loop, copy.steps("train")
    budget, use = min(data.online_from or config.steps, config.steps), "all in memory"
    if data.counts_updates:
        budget *= loop.batch_size
    elif copy.loaded_files():
        budget = round(budget * loop.replay_ratio)
    else:
        budget = max(budget, config.collection.episodes_per_round * spaces.horizon)
    if not copy.loaded_files():
        use = "streamed" if budget >= steps else f"streamed, and only {budget:,} are read"
    say(
        f"the dataset has {steps:,} steps to learn ({use}; {budget / steps:,.2f} passes) and "
        f"{copy.steps('held_out'):,} held out" + "; a step is one update" * data.counts_updates
    )


def fitted_to_dataset(config: Config, copy: DatasetCopy, spaces: Spaces) -> Config:
    """The settings that the run's parts get: room for a loaded dataset, and steps as updates."""
    buffer, loop, optimiser = config.buffer, config.loop, config.optimiser
    if copy.loaded_files():
        own, frames = buffer.frames(spaces.frame_bytes), sum(map(sum, copy.sizes("train")))
        capacity = own + frames if config.collects else max(own, frames)
        buffer = replace(buffer, capacity=capacity, max_gigabytes=0)
        loop = replace(loop, min_step_learn=1)
    if config.data.counts_updates:
        loop = replace(loop, min_step_learn=1, replay_ratio=loop.batch_size)
        if (rate := optimiser.rate_share).to_step:
            start = rate.from_step * config.steps // rate.to_step
            rate = replace(rate, from_step=start, to_step=config.steps)
            optimiser = replace(optimiser, rate_share=rate)
    return replace(config, buffer=buffer, loop=loop, optimiser=optimiser)


def replay_of(
    copy: DatasetCopy, config: Config, spaces: Spaces, losses: Callable[[], dict[str, float]]
) -> Replay:
    """The source of a run whose `config` has been fitted to its dataset."""
    data, batch_size = config.data, config.loop.batch_size
    first = config.collection.episodes_per_round * spaces.horizon
    update_steps = math.ceil(batch_size / config.loop.replay_ratio)
    pace = Pace(first, batch_size, update_steps, data.counts_updates, data.online_from)
    return Replay(copy, pace, losses, config.seed)

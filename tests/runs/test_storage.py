import errno
import math
import os
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest

import glamor
from glamor import BufferConfig, Checkpoints, FileSink, FrameBuffer, RunFolder
from glamor.data.results import Weights
from glamor.errors import RunFailed
from glamor.runs import episode_files
from glamor.runs.episode_files import read_episodes, write_episodes
from glamor.runs.files import Damaged, read_arrays, write_arrays
from tests.faulty_worlds import Counter
from tests.running import contents, glamor_here, train_here
from tests.worlds import random_rollouts, sampler_for

SAMPLER = sampler_for(Counter, 4)
EPISODES = random_rollouts(SAMPLER, 200)


def opened(path, capacity=60):
    buffer = FrameBuffer(SAMPLER.spaces, BufferConfig(capacity))
    return buffer, Checkpoints(RunFolder(path), buffer)


def add_and_save(buffer, saver, numbers):
    for number in numbers:
        buffer.append([EPISODES[number]])
        saver.record([EPISODES[number]])
    saver.save({"last": number, "nested": {"array": np.arange(number)}})


def drawn(buffer):
    segments = buffer.sample(100, np.random.default_rng(0))
    return segments.states.tolist(), segments.actions.tolist(), segments.goals.tolist()


def test_every_checkpoint_restores_its_buffer_and_the_disk_stays_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(episode_files, "FILE_EPISODES", 3)
    buffer, saver = opened(tmp_path)
    for first in range(0, 196, 7):
        before = contents(tmp_path)
        add_and_save(buffer, saver, range(first, first + 7))
        after = contents(tmp_path)
        assert all(after[path] == before[path] for path in before.keys() & after.keys())
        new = [path for path in after.keys() - before.keys() if path.suffix == ".episodes"]
        assert sum(len(list(read_episodes(path))) for path in new) == 7
        assert len(after) <= 12

        restored, reader = opened(tmp_path)
        state = reader.restore(pytest.fail)
        assert state["nested"]["array"].tolist() == list(range(first + 6))
        assert drawn(restored) == drawn(buffer)


@pytest.mark.parametrize("suffix", [".state", ".episodes"])
@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1], lambda b: b"", lambda b: b[:-9] + b"x" + b[-8:]]
)
def test_damage_to_the_newest_files_falls_back(tmp_path, suffix, damage):
    buffer, saver = opened(tmp_path)
    add_and_save(buffer, saver, range(20))
    earlier, expected = contents(tmp_path), drawn(buffer)
    add_and_save(buffer, saver, range(20, 25))
    [victim] = [
        path for path in contents(tmp_path) if path not in earlier and path.suffix == suffix
    ]
    victim.write_bytes(damage(victim.read_bytes()))
    (restored, reader), said = opened(tmp_path), []
    assert reader.restore(said.append)["last"] == 19
    assert drawn(restored) == expected
    assert victim.name in said[0]


def test_with_no_whole_checkpoint_nothing_starts_afresh_or_is_deleted(tmp_path):
    add_and_save(*opened(tmp_path), range(3))
    next(tmp_path.rglob("*.episodes")).unlink()
    before = contents(tmp_path)
    with pytest.raises(Damaged, match="every checkpoint is damaged"):
        opened(tmp_path)[1].restore(pytest.fail)
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_the_old_file_whole_and_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_arrays(tmp_path / "file", {"a": np.ones(3)}, {})
    before = contents(tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left on device: .*file'"):
        write_arrays(tmp_path / "file", {"a": np.zeros(3)}, {})
    assert contents(tmp_path) == before


def test_arrays_of_any_layout_come_back_the_same(tmp_path):
    grid = np.arange(12).reshape(3, 4)
    arrays = {"turned": grid.T, "flipped": grid[::-1], "scalar": np.array(2.5), "empty": grid[:0]}
    write_arrays(tmp_path / "file", arrays, {})
    np.testing.assert_equal(read_arrays(tmp_path / "file")[0], arrays)


def test_episodes_come_back_whole(tmp_path):
    episodes = [*EPISODES[:2], *random_rollouts(sampler_for(lambda: Counter(dies_at=1), 4), 2)]
    write_episodes(tmp_path / "file", episodes)
    for got, expected in zip(read_episodes(tmp_path / "file"), episodes, strict=True):
        np.testing.assert_equal(vars(got), vars(replace(expected, plans={})))


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return self.marker.touch, ()


def test_a_strangers_pickles_are_never_run(tmp_path):
    folder, marker = train_here("debug", tmp_path / "run", "--steps", 100), tmp_path / "marker"
    for path in [*folder.path.glob("checkpoints/*"), *folder.snapshots().values()]:
        path.write_bytes(pickle.dumps(Trap(marker)))
    with pytest.raises(Damaged, match="load another step"):
        glamor.load(folder.path)
    assert glamor_here("resume", folder.path, "--steps", 200) == 2
    assert not marker.exists()


def test_snapshots_are_thinned_evenly_and_the_ends_stay(tmp_path):
    folder = RunFolder(tmp_path)
    sink = FileSink(folder, keep_snapshots=6)
    for step in range(101):
        sink.write({"env_steps": step, "snapshot": Weights({"a": np.zeros(1)}, {})})
    steps = list(folder.snapshots())
    assert (len(steps), steps[0], steps[-1]) == (6, 0, 100)
    assert np.diff(steps).max() <= 40


def test_rows_are_strict_json(tmp_path):
    FileSink(RunFolder(tmp_path)).write({"env_steps": 0, "a": math.nan, "b": 0.5})
    assert RunFolder(tmp_path).metrics_file.read_text() == '{"env_steps": 0, "a": null, "b": 0.5}\n'


def test_a_run_whose_folder_was_moved_never_writes_into_its_successor(tmp_path):
    with RunFolder(tmp_path / "run").own() as folder:
        sink, saver = FileSink(folder), Checkpoints(folder, opened(tmp_path)[0])
        folder.path.rename(tmp_path / "moved")
        with RunFolder(tmp_path / "run").own():
            before = contents(tmp_path)
            for write in (sink.write, saver.save):
                with pytest.raises(RunFailed, match="was moved"):
                    write({"env_steps": 5})
            assert contents(tmp_path) == before


def test_files_deleted_during_a_run_are_named_and_later_checkpoints_still_serve(tmp_path):
    buffer, saver = opened(tmp_path)
    FileSink(RunFolder(tmp_path)).write({"env_steps": 0})
    add_and_save(buffer, saver, range(3))
    shutil.rmtree(tmp_path / "checkpoints")
    add_and_save(buffer, saver, range(3, 5))
    (tmp_path / "metrics.jsonl").unlink()
    (restored, reader), said = opened(tmp_path), []
    assert (reader.restore(said.append)["last"], len(restored)) == (4, 8)
    assert "1 episode files were deleted" in said[0]
    assert "lost 1 rows" in said[1]


def test_a_flipped_bit_in_a_snapshot_is_noticed(tmp_path):
    path = train_here("debug", tmp_path, "--steps", 100).snapshots()[100]
    content = path.read_bytes()
    path.write_bytes(content[:-4] + bytes([content[-4] ^ 1]) + content[-3:])
    with pytest.raises(Damaged, match="checksum"):
        glamor.load(tmp_path)


def test_an_edited_or_deleted_config_file_cannot_change_a_learning_setting(tmp_path, capsys):
    file = train_here("debug", tmp_path, "--steps", 100).config_file
    file.write_text(file.read_text().replace("batch_size = 32", "batch_size = 8"))
    assert glamor_here("resume", tmp_path, "--steps", 200) == 2
    assert glamor_here("eval", tmp_path) == 2
    assert capsys.readouterr().err.count("loop.batch_size 32 -> 8") == 2
    file.unlink()
    assert glamor_here("train", "debug", "--run-dir", tmp_path, "--seed", 7) == 2
    assert "seed 0 -> 7" in capsys.readouterr().err

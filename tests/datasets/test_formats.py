"""Files as D4RL, OGBench and robomimic lay them out give the episodes that were played."""

import json

import h5py
import numpy as np
import pytest

from glamor.data.buffer import FrameBuffer
from glamor.data.config import BufferConfig
from glamor.datasets.opening import open_dataset
from glamor.datasets.reading import DatasetReader
from glamor.envs.config import GymConfig
from glamor.errors import BadInput
from glamor.runner.offline import spaces_of_dataset
from glamor.runs.episode_files import read_episodes, write_episodes
from glamor.runs.files import read_arrays
from tests.running import glamor_here, train_here

LENGTHS, DIES = [60, 25, 60, 40, 30], [False, True, False, True, False]  # the last is cut off


def walks(lengths=LENGTHS):
    """Each episode's T + 1 places and T actions."""
    rng = np.random.default_rng(0)
    actions = [rng.uniform(-1, 1, (n, 2)).astype(np.float32) for n in lengths]
    places = [np.cumsum([rng.uniform(-50, 50, 2), *x], 0, np.float32) for x in actions]
    return places, actions


def d4rl():
    places, actions = walks()
    terminals, timeouts = np.zeros((2, sum(LENGTHS)), bool)
    ends = np.cumsum(LENGTHS) - 1
    terminals[ends], timeouts[ends[:-1]] = DIES, ~np.array(DIES[:-1])
    return {
        "observations": np.concatenate([x[:-1] for x in places]),
        "next_observations": np.concatenate([x[1:] for x in places]),
        "actions": np.concatenate(actions),
        "rewards": np.arange(sum(LENGTHS), dtype=np.float32),
        "terminals": terminals,
        "timeouts": timeouts,
    }


def written(path, arrays):
    if path.suffix == ".npz":
        np.savez_compressed(path, **arrays)
        return path
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file[name] = values
    return path


def reader_of(path, free_memory=10**9, mask="", **settings):
    dataset = open_dataset(path, free_memory, mask)
    spaces = spaces_of_dataset(GymConfig(**settings), dataset)
    return DatasetReader(dataset, spaces.with_continuous_actions("bins" not in settings))


def assert_played(episodes, lost):
    """They are the walks, each less as many last steps as it has `lost`."""
    for episode, places, actions, cut in zip(episodes, *walks(), lost, strict=True):
        np.testing.assert_array_equal(episode.frames, places[: len(places) - cut])
        np.testing.assert_array_equal(episode.actions, actions[: len(actions) - cut])


@pytest.mark.parametrize("free_memory", [10**9, 1], ids=["whole", "by episode"])
@pytest.mark.parametrize("name", ["data.npz", "data.hdf5"])
@pytest.mark.parametrize("lacks", ["", "next_observations", "timeouts"])
def test_d4rls_arrays_give_every_step_that_they_hold(tmp_path, name, lacks, free_memory):
    arrays = d4rl() | {"metadata/algorithm": "SAC", "infos/qpos": np.zeros(3)}
    arrays.pop(lacks, None)
    reader = reader_of(written(tmp_path / name, arrays), free_memory)
    assert_played(episodes := list(reader), [int(lacks == "next_observations")] * 5)
    assert [each.terminated for each in episodes] == DIES
    assert [len(each.unplayed) > 0 for each in episodes] == DIES
    assert episodes[1].rewards[0] == 60
    assert "read as cut off" in " ".join(reader.remarks())


def test_a_next_observation_that_is_the_next_start_is_no_step(tmp_path):
    """As `d4rl.qlearning_dataset` makes them, which also drops the rows of time limits."""
    arrays = d4rl()
    kept = ~arrays.pop("timeouts")[:-1]
    arrays["next_observations"] = np.roll(arrays["observations"], -1, 0)
    arrays = {name: values[:-1][kept] for name, values in arrays.items()}
    assert_played(episodes := list(reader_of(written(tmp_path / "data.npz", arrays))), [1] * 5)
    assert [each.terminated for each in episodes] == DIES


def test_terminals_that_only_mark_a_goal_end_no_episode(tmp_path):
    arrays = d4rl()
    del arrays["next_observations"]
    arrays["timeouts"] |= arrays["terminals"]
    arrays["terminals"] = np.isin(np.arange(sum(LENGTHS)), [10, 11, 12, 13, 100, 150])
    reader = reader_of(written(tmp_path / "antmaze.hdf5", arrays))
    assert_played(episodes := list(reader), [1] * 5)
    assert not any(each.terminated for each in episodes)
    assert "those end no episode" in " ".join(reader.remarks())


def test_shuffled_transitions_are_refused(tmp_path):
    order = np.random.default_rng(0).permutation(sum(LENGTHS))
    path = written(tmp_path / "data.npz", {name: x[order] for name, x in d4rl().items()})
    with pytest.raises(BadInput, match="not shuffled transitions"):
        reader_of(path)


@pytest.mark.parametrize("form", ["file", "regular", "compact"])
def test_each_of_ogbenchs_forms_is_read_and_nothing_dies(tmp_path, form):
    places, actions = walks()
    arrays = {
        "observations": np.concatenate(places),
        "actions": np.concatenate([np.vstack([x, x[:1]]) for x in actions]),
        "terminals": np.concatenate([np.arange(n + 1) == n for n in LENGTHS]),
        "qpos": np.concatenate(places),
    }
    path = written(tmp_path / "data.npz", arrays)
    if form != "file":
        load = pytest.importorskip("ogbench.utils").load_dataset
        path = written(tmp_path / "loaded.npz", load(path, compact_dataset=form == "compact"))
    assert_played(episodes := list(reader_of(path)), [0] * 5)
    assert not any(each.terminated or len(each.unplayed) for each in episodes)


def robomimic(path, has_next=True):
    rng, arrays, cameras = np.random.default_rng(0), {}, []
    for number, (places, actions) in enumerate(zip(*walks([5] * 12), strict=True)):
        cameras.append(rng.integers(256, size=(6, 20, 20, 3), dtype=np.uint8))
        demo = {"actions": actions, "rewards": np.ones(5), "dones": np.arange(5) > 2}
        for key, values in {"front_image": cameras[-1], "eef_pos": places.astype(float)}.items():
            demo |= {f"obs/{key}": values[:-1]} | {f"next_obs/{key}": values[1:]}
        kept = {k: x for k, x in demo.items() if has_next or not k.startswith("next_obs")}
        arrays |= {f"data/demo_{number}/{name}": values for name, values in kept.items()}
    masks = {"valid": [b"demo_2", b"demo_10", b"demo_11"], "better": [b"demo_10", b"demo_9"]}
    return written(path, arrays | {f"mask/{k}": np.array(x) for k, x in masks.items()}), cameras


@pytest.mark.parametrize("has_next", [True, False])
def test_robomimics_demos_come_in_order_and_success_is_no_death(tmp_path, has_next):
    path, cameras = robomimic(tmp_path / "image.hdf5", has_next)
    for episode, camera, places in zip(reader_of(path), cameras, walks([5] * 12)[0], strict=True):
        expected = np.hstack([camera.reshape(6, -1), places])[: 5 + has_next]
        np.testing.assert_array_equal(episode.frames, expected)
        assert not episode.terminated
    better = [each.frames[0, :1200].tolist() for each in reader_of(path, mask="better")]
    assert better == [cameras[n][0].ravel().tolist() for n in (9, 10)]
    with pytest.raises(BadInput, match="its masks are better, valid"):
        reader_of(path, mask="best")


def test_cameras_beside_a_vector_are_stored_as_bytes_and_come_back_exactly(tmp_path):
    reader = reader_of(robomimic(tmp_path / "image.hdf5")[0], image_size=12)
    episodes, buffer = list(reader), FrameBuffer(reader.spaces, BufferConfig(capacity=30))
    assert reader.spaces.frame_bytes == 10 * 10 * 3 + 2 * 4
    for episode in episodes:
        buffer.append([episode])
    kept = np.concatenate([each.frames[1:] for each in episodes[-5:]])
    assert buffer.frames_after(np.arange(25)).tobytes() == kept.tobytes()
    write_episodes(file := tmp_path / "some.episodes", episodes)
    stored = read_arrays(file)[0]
    assert stored["pixels"].nbytes + stored["frames"].nbytes == 72 * reader.spaces.frame_bytes
    for one, other in zip(read_episodes(file), episodes, strict=True):
        assert one.frames.tobytes() == other.frames.tobytes()


def test_a_robomimic_file_trains_with_its_own_validation_demos(tmp_path, capsys):
    path = robomimic(tmp_path / "image.hdf5")[0]
    assert glamor_here("data", path, "--json") == 0
    assert json.loads(capsys.readouterr().out)["parts"]["front_image"] == [20, 20, 3]
    flags = ("--data.updates", 1, "--loop.batch-size", 4, "--model.encoder", "mlp")
    train_here("gym", tmp_path / "run", "--data", path, *flags)
    assert "45 steps to learn (all in memory; 0.09 passes) and 15 held" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "given", "name"),
    [
        ("pusht.zarr/.zgroup", "pusht.zarr", "Zarr"),
        ("arm/meta/info.json", "arm", "LeRobot"),
        ("bridge/1.0.0/b-train.tfrecord-00000-of-00002", "bridge", "RLDS"),
        ("a.parquet", "a.parquet", "Parquet"),
        ("a.pkl", "a.pkl", "pickle"),
        ("a.pt", "a.pt", "PyTorch"),
        ("a.bag", "a.bag", "ROS bag"),
        ("a.csv", "a.csv", "CSV"),
    ],
)
def test_another_format_is_refused_by_its_name(tmp_path, capsys, file, given, name):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("x")
    assert glamor_here("train", "gym", "--data", tmp_path / given) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert f" {name}" in line.replace(str(tmp_path), "")


def test_real_actions_stay_as_they_are_and_an_outlier_does_not_set_their_scale(tmp_path):
    rng = np.random.default_rng(0)
    actions = np.c_[rng.normal(0, 0.1, (2000, 3)), np.zeros(2000), rng.choice([-1, 1], 2000)]
    actions[5, 0], ends = 90, np.arange(2000) == 1999
    arrays = {"observations": actions.cumsum(0), "actions": actions, "terminals": ends}
    path = written(tmp_path / "arm.npz", arrays)
    [episode] = reader = reader_of(path)
    np.testing.assert_array_equal(episode.actions, actions[:-1].astype(np.float32))
    usual = np.delete(episode.actions, 5, 0)
    np.testing.assert_array_equal(reader.spaces.actions.bounds, [usual.min(0), usual.max(0)])
    with pytest.raises(BadInput, match="erases the motion in 3 of 5 dimensions"):
        list(reader_of(path, bins=3, combine="single"))


@pytest.mark.slow
@pytest.mark.parametrize(("first", "second"), [(0, 5), (5, 0)])
def test_a_run_is_a_dataset_for_the_other_kind_of_actions(tmp_path, capsys, first, second):
    flags = ["--env.id", "Pendulum-v1", "--env.horizon", 5, "--env.hold", 1, "--steps", 100]
    flags += ["--goals.train", 2, "--goals.test", 2, "--machine.workers", 0]
    flags += [x for name in ("video", "review") for x in (f"--evaluators.{name}.kind", "off")]
    run = train_here("gym", tmp_path / "a", *flags, "--env.bins", first)
    other = train_here("gym", tmp_path / "b", *flags, "--env.bins", second, "--data", run.path)
    assert glamor_here("data", run.path, "--export", tmp_path / "set-v0") == 0
    assert glamor_here("data", tmp_path / "set-v0") == 0
    played = [
        x for file in run.checkpoint_directory.glob("*.episodes") for x in read_episodes(file)
    ]
    actions = {each.reset_seed: each.actions for each in played}
    for episode in read_episodes(other.dataset_directory / "train-00000.episodes"):
        given = actions[episode.reset_seed]
        expected = given[:, None] - 2 if first else given[:, 0].round() + 2
        np.testing.assert_array_equal(episode.actions, expected)
    assert glamor_here("eval", other.path if first else run.path, "--data", run.path) == 2
    assert "need discrete actions" in capsys.readouterr().err

"""Every kind of dataset gives the episodes that were recorded, or one line on what is wrong."""

import json
import warnings

import gymnasium
import minari
import numpy as np
import pytest

from glamor.data.progress import Progress
from glamor.data.spaces import Spaces
from glamor.datasets.dataset import Dataset, Recorded, own_spaces
from glamor.datasets.opening import open_dataset
from glamor.datasets.reading import DatasetReader
from glamor.datasets.replay import DatasetCopy, Pace, Replay
from glamor.envs.config import GymConfig
from glamor.envs.gym_labels import Labelled, Source
from glamor.runner.offline import spaces_of_dataset
from glamor.runs import episode_files
from tests.made_datasets import open_grid, played, saved
from tests.running import glamor_here, train_here
from tests.worlds import ShortCut

FIELDS = ("frames", "actions", "rewards", "unplayed", "probabilities", "terminated", "reset_seed")


def reader_of(path, **settings):
    dataset = open_dataset(path, free_memory=10**9)
    return DatasetReader(dataset, spaces_of_dataset(GymConfig(**settings), dataset))


def assert_same_episodes(ours, theirs, fields=FIELDS):
    for one, other in zip(ours, theirs, strict=True):
        for name in fields:
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name), name)
        np.testing.assert_equal(one.labels, other.labels)


@pytest.fixture
def arrays():
    return played(open_grid(), episodes=6, steps=4)


def test_an_npz_is_cut_at_its_terminals_and_last_actions_are_unused(tmp_path, arrays):
    arrays["actions"][arrays["terminals"]] = -77
    episodes = list(reader_of(saved(tmp_path / "dataset.npz", arrays)))
    for name, field in {"observations": "frames", "labels/x": None, "actions": "actions"}.items():
        read = [getattr(each, field) if field else each.labels["x"] for each in episodes]
        rows = arrays[name].reshape(6, 5, *arrays[name].shape[1:])
        np.testing.assert_array_equal(read, rows[:, :4] if name == "actions" else rows)
    assert {each.probabilities[0] for each in episodes} == {0.25}


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("terminals", lambda x: x.astype(np.float32)),
        ("terminals", lambda x: x.astype(int)[:, None]),
        ("actions", lambda x: x.astype(np.float64)),
        ("actions", lambda x: x.astype(np.uint8)[:, None]),
        ("observations", lambda x: x.astype(np.int64)),
        ("observations", np.asfortranarray),
        ("rewards", lambda x: x[:, None]),
        ("probabilities", lambda x: np.full((len(x), 4), 0.25)),
    ],
)
def test_an_npz_as_people_save_it_reads_as_the_clean_one(tmp_path, arrays, name, change):
    clean = saved(tmp_path / "clean.npz", arrays)
    np.savez_compressed(tmp_path / "other.npz", **arrays | {name: change(arrays[name])})
    assert_same_episodes(reader_of(tmp_path / "other.npz"), reader_of(clean))


def at(row, value):
    def change(array):
        array = array.astype(type(value)) if isinstance(value, float) else array.copy()
        array[row] = value
        return array

    return change


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("actions", None, "has no array 'actions'"),
        ("actions", lambda x: x[:-6], "actions has 24 rows and terminals 30"),
        ("actions", at(11, np.nan), "episode 2: actions has NaN or infinity at step 1"),
        ("actions", at(16, 9), "episode 3: actions has 9 at step 1; the agent's are 0 to 3"),
        ("actions", lambda x: np.eye(4)[x], "episode 0: actions have shape (4,)"),
        ("actions", lambda x: x.astype(str), "actions is <U"),
        ("observations", at(24, np.inf), "episode 4: observations has NaN or infinity at step 4"),
        ("observations", lambda x: x[:, :1], "episode 0: the field observations has shape (1,)"),
        ("observations", lambda x: x.astype(object), "observations: it holds Python objects"),
        ("terminals", at(29, 0.5), "terminals must have one true or false"),
        ("terminals", np.ones_like, "holds no step"),
        ("rewards", at(5, np.nan), "episode 1: rewards has NaN"),
        ("probabilities", at(7, -1.4), "episode 1: probabilities has -1.4 at step 2"),
    ],
)
def test_a_malformed_dataset_is_refused_by_episode_and_field_and_leaves_no_run(
    tmp_path, arrays, capsys, name, change, message
):
    del arrays["timeouts"]
    changed = arrays.pop(name)
    dataset = saved(tmp_path / "dataset.npz", arrays | ({name: change(changed)} if change else {}))
    flags = (
        "--env.id",
        "tests.made_datasets:open_grid",
        "--data",
        dataset,
        "--run-dir",
        tmp_path / "run",
    )
    assert glamor_here("train", "gym", *flags) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_a_discrete_observation_outside_the_environments_is_refused(tmp_path, capsys):
    arrays = {"observations": [0, 1, 5], "actions": [1, 1, 0], "terminals": [0, 0, 1]}
    flags = (
        "--env.id",
        "tests.made_datasets:Lift",
        "--data",
        saved(tmp_path / "dataset.npz", arrays),
    )
    assert glamor_here("train", "gym", *flags, "--run-dir", tmp_path / "run") == 2
    assert "episode 0: observations has 5 at step 2" in capsys.readouterr().err


def test_what_is_no_dataset_is_refused(tmp_path, arrays, capsys):
    dataset = saved(tmp_path / "dataset.npz", arrays)
    dataset.write_bytes(dataset.read_bytes()[:500])
    for path, message in {
        dataset: "cut short",
        tmp_path: "is a folder; give one file",
        "a/b": "not exist",
    }.items():
        assert glamor_here("data", path) == 2
        assert message in capsys.readouterr().err


def test_continuous_actions_become_the_nearest_and_the_user_is_told(tmp_path):
    actions = np.array([[-2.0], [-1.1], [0.4], [2.0], [np.nan]])
    arrays = {"observations": np.eye(5), "actions": actions, "terminals": np.arange(5) == 4}
    reader = reader_of(saved(tmp_path / "dataset.npz", arrays))
    assert [each.actions.tolist() for each in reader] == [[0, 0, 1, 2]]
    assert "50% of its actions were rounded" in reader.remarks()[0]


def test_a_terminated_episode_gets_actions_that_it_never_played(tmp_path):
    arrays = played(ShortCut(), 400, steps=4, odds=[0.8, 0.2])
    episodes = list(reader_of(saved(tmp_path / "dataset.npz", arrays)))
    assert {(len(x), len(x.unplayed), x.terminated) for x in episodes} == {(1, 3, 1), (4, 0, 0)}
    assert np.concatenate([x.unplayed for x in episodes]).mean() == pytest.approx(0.2, abs=0.06)


def test_data_describes_a_dataset(tmp_path, capsys):
    arrays = {"observations": np.eye(7), "actions": [0, 0, 9, 0, 2, 0, 9], "note": [1]}
    dataset = saved(tmp_path / "dataset.npz", arrays | {"terminals": [0, 0, 1, 0, 0, 0, 1]})
    assert glamor_here("data", dataset, "--json") == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["episodes"], facts["lengths"]) == (2, {"min": 2, "median": 2.5, "max": 3})
    assert [each["count"] for each in facts["actions"]] == [4, 0, 1]
    assert facts["missing"] == ["labels", "rewards", "probabilities", "endings"]
    assert glamor_here("data", dataset, "--export", tmp_path / "set-v0") == 0
    assert {"80.0%", "note"} <= set(capsys.readouterr().out.split())
    assert glamor_here("data", tmp_path / "set-v0", "--json") == 0
    assert json.loads(capsys.readouterr().out)["missing"] == facts["missing"]


def test_gymnasiums_endings_and_an_action_that_was_never_taken_are_read(tmp_path):
    arrays = played(open_grid(), 6, steps=4, odds=[0.5, 0.25, 0.25, 0])
    arrays |= {"truncations": arrays.pop("timeouts"), "terminals": np.zeros(30)}
    arrays["probabilities"] = np.tile([0.5, 0.25, 0.25, 0], (30, 1))
    reader = reader_of(saved(tmp_path / "dataset.npz", arrays))
    assert ([len(each) for each in reader], reader.spaces.n_actions) == ([4] * 6, 4)


@pytest.mark.parametrize(
    "flags",
    [
        "debug --env.horizon 6",
        "gym --env.id CartPole-v1 --env.labels observation --goals.train 2 --goals.test 2",
    ],
    ids=["pictures", "terminating"],
)
def test_a_run_goes_to_minari_and_back_without_loss(tmp_path, monkeypatch, flags):
    preset, *flags = flags.split()
    off = [x for name in ("video", "review") for x in (f"--evaluators.{name}.kind", "off")]
    run = train_here(preset, tmp_path / "run", *flags, *off, "--steps", 400)
    assert glamor_here("data", run.path, "--export", tmp_path / "sets" / "mine-v0") == 0
    exported, own = reader_of(tmp_path / "sets" / "mine-v0"), reader_of(run.path)
    assert exported.spaces == own.spaces
    assert_same_episodes(exported, own)

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "sets"))
    dataset = minari.load_dataset("mine-v0")
    assert dataset.total_steps == run.rows()[-1]["env_steps"]
    np.testing.assert_array_equal(dataset[0].observations, next(iter(own)).frames)
    assert glamor_here("data", run.path, "--export", tmp_path / "sets" / "mine-v0") == 2


@pytest.mark.slow
def test_a_dataset_of_minaris_own_collector_trains(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = gymnasium.make("minigrid:MiniGrid-Empty-5x5-v0", max_steps=20)
    text = gymnasium.spaces.Text(99, charset="abcdefghijklmnopqrstuvwxyz ")
    space = gymnasium.spaces.Dict({**env.observation_space, "mission": text})
    collector, rng = minari.DataCollector(env, observation_space=space), np.random.default_rng(0)
    for number in range(100):
        collector.reset(seed=number)
        while not any(collector.step(rng.integers(3))[2:4]):
            pass
    with warnings.catch_warnings(action="ignore"):
        collector.create_dataset("grid/random-v0")
    flags = "--data grid/random-v0 --steps 12000 --loop.min-step-learn 500 --logging.every 1600"
    rows = train_here("gym", tmp_path / "run", *flags.split()).rows()
    inverse, prior = (rows[-1][f"held_out/{name}_loss"] for name in ("inverse", "prior"))
    assert inverse < prior - 0.02 < np.log(7)


def test_a_replay_holds_whole_episodes_out_and_meets_each_other_once_a_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(episode_files, "FILE_EPISODES", 4)
    # Two pieces to an episode, and every frame is its own row's number.
    rows = np.arange(20 * 31)
    arrays = {"observations": rows[:, None], "actions": rows % 2, "terminals": rows % 31 == 30}
    copy = DatasetCopy(tmp_path / "copy")
    copy.write(reader_of(saved(tmp_path / "dataset.npz", arrays), horizon=1), 0.25, capacity=1000)
    replay, progress, steps = Replay(copy, Pace(70), dict, seed=0), Progress(), []
    while len(steps) < 2 * 450:
        episodes = replay.collect(progress)
        progress.episodes += len(episodes)
        steps += [int(frame[0]) for each in episodes for frame in each.frames[:-1]]
    held = [int(x[0]) for file in copy.held_out() for each in file for x in each.frames[:-1]]
    first, second = steps[:450], steps[450:900]
    assert sorted(first) == sorted(second) and first != second  # noqa: PT018
    assert sorted(first + held) == rows[~arrays["terminals"]].tolist()
    assert not {step // 31 for step in held} & {step // 31 for step in first}


@pytest.mark.parametrize(
    ("rows", "choices"),
    [
        ([[0], [1], [2], [3]], [0, 1, 2, 3]),
        ([[-2], [0], [2], [2]], [[-2], [0], [2]]),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [[0, 0], [0, 1], [1, 0], [1, 1]]),
        ([[-2], [-1], [1], [2]], [[-2], [-1], [0], [1], [2]]),
    ],
)
def test_whole_numbers_in_float_columns_are_choices(tmp_path, rows, choices):
    actions = np.array([*rows, rows[0]], np.float32)
    arrays = {"observations": np.eye(5), "actions": actions, "terminals": np.arange(5) == 4}
    reader = reader_of(saved(tmp_path / "data.npz", arrays))
    [episode] = reader
    assert reader.spaces.actions.table.tolist() == choices
    assert np.ravel(reader.spaces.env_actions(episode.actions)).tolist() == np.ravel(rows).tolist()


def test_a_stored_termination_without_unplayed_actions_gets_them(tmp_path):
    """As in the buffer of a closed-loop run, even where no episode lasted to the horizon."""
    spaces, none = Spaces((1,), "float32", 2, horizon=7), np.zeros(0, np.int64)
    endings = [(True, none), (True, np.ones(2, np.int64)), (False, none)]
    recorded = [
        Recorded(np.zeros((3, 1)), np.zeros(2, int), terminated=terminated, unplayed=unplayed)
        for terminated, unplayed in endings
    ]
    dataset = Dataset(tmp_path, "", [2] * 3, *own_spaces(spaces), lambda: iter(recorded), spaces)
    episodes = list(DatasetReader(dataset, spaces))
    assert [len(each.unplayed) for each in episodes] == [5, 5, 0]
    assert episodes[1].unplayed[:2].tolist() == [1, 1]


def test_an_export_never_breaks_minaris_listing(tmp_path, arrays, monkeypatch, capsys):
    path = saved(tmp_path / "data.npz", arrays)
    for name in ("mine", "my.set-v0", "mine-v"):
        assert glamor_here("data", path, "--export", tmp_path / "sets" / name) == 2
    assert "sets/mine-v0" in capsys.readouterr().err
    assert glamor_here("data", path, "--export", tmp_path / "sets" / "mine-v0") == 0
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "sets"))
    assert list(minari.list_local_datasets()) == ["mine-v0"]


@pytest.mark.parametrize("record_infos", [False, True])
def test_minaris_missing_infos_and_other_action_bounds_are_named(
    tmp_path, monkeypatch, capsys, record_infos
):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = gymnasium.make("Pendulum-v1", max_episode_steps=2)
    env = Labelled(gymnasium.wrappers.RescaleAction(env, -1, 1), [Source("observation")])
    collector = minari.DataCollector(env, record_infos=record_infos)
    collector.reset(seed=0)
    for _ in range(2):
        collector.step(np.ones(1, np.float32))
    with warnings.catch_warnings(action="ignore"):
        collector.create_dataset("swing-v0")
    reader = reader_of(tmp_path / "swing-v0")
    assert bool(next(iter(reader)).labels) == record_infos
    assert ("record_infos=True" in " ".join(reader.remarks())) != record_infos
    flags = ("--data", "swing-v0", "--env.id", "Pendulum-v1", "--run-dir", tmp_path / "run")
    assert glamor_here("train", "gym", *flags) == 2
    assert "actions were [-1.] to [1.] and are now [-2.] to [2.]" in capsys.readouterr().err

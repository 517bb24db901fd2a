import sys
from argparse import Namespace

import pytest

from glamor.cli.choosing import chosen_config
from glamor.config.overrides import with_file, with_flags
from glamor.config.presets import PRESETS
from tests.running import glamor_here, glamor_process

REFUSED = {
    "trian debug": "did you mean 'train'",
    "train": "required: preset",
    "train gridwrold": "did you mean 'gridworld'",
    "train debug --step 5": "did you mean '--steps'",
    "train debug --run-dri x": "did you mean '--run-dir'",
    "train debug --loop.batchsize 5": "did you mean 'loop.batch_size'",
    "train debug --lop.batch-size 5": "did you mean 'loop.batch_size'",
    "train debug --device cpu": "did you mean '--machine.device'",
    "train debug --learning_rate 1": "did you mean '--optimiser.learning-rate'",
    "train debug --lr 1": "see `glamor train --help`",
    "train atari --env seaquest": "such as env.id",
    "train debug --evaluators.video off": "such as evaluators.video.kind",
    "train debug --preset maze": "for preset 'maze'",
    "train debug --goals.test 5": "set kind to diverse or terminal",
    "train debug --steps": "steps needs a value",
    "train debug --steps 0": "steps is 0; it should be greater than or equal to 1",
    "train debug --steps many": "steps is 'many'; it should be a valid integer",
    "train debug --seed -1": "seed is -1",
    "train debug --loop 5": "such as loop.batch_size",
    "train debug --optimiser.learning-rate nan": "finite",
    "train debug --collection.epsilon.end 2": "collection.epsilon.end is 2",
    "train debug --collection.epsilon.to-step 5": "at least from_step",
    "train debug --model.encoder resnet": "choose from mlp, conv",
    "train debug --model.channels 8,0": "channels must each be",
    "train debug --model.channels 8,x": "model.channels",
    "train debug --env.kind mujoco": "choose from 'grid'",
    "train debug --env.id mase": "did you mean 'maze'",
    "train debug --env.layout S.x": "line 1",
    "train debug --evaluators.vidoe.every 5": "evaluators.vidoe",
    "train debug --goals.labels x,z": "unknown label 'z'; choose from x, y",
    "train debug --goals.tolerances.z 1": "unknown label 'z'",
    "train debug --goals.tolerances.x 0": "greater than 0",
    "train debug --machine.device cuda:99": "no device 'cuda:99'",
    "train debug --buffer.capacity 5": "at least 11",
    "train debug --config none.toml": "cannot read none.toml",
    "train gridworld --model.encoder conv": "use the mlp encoder",
    "train atari --env.id seaqest": "did you mean 'seaquest'",
    "train atari --goals.labels player_yy": "did you mean 'player_y'",
    "train atari --goals.kind listed": "diverse, terminal or every",
    "train atari --buffer.capacity 1e10": "set buffer.capacity to at most",
    "train debug --env.layout maze.txt": "cannot read maze.txt",
    "train debug --goals.files.test none.goals": "no such file or folder",
    "train debug --goals.files.tset none.goals": "goals.files",
    "train debug --goals.periods.x 0": "greater than 0",
    "train debug --evaluators.labels.policy greedy": "or module:Name",
    "train debug --evaluators.mine.kind nowhere:Mine": "No module named 'nowhere'",
    "train debug --evaluators.mine.kind mine.py:Mine": "as in mine:Name",
    "train debug --evaluators.mine.kind json:Mine": "no such class or function",
    "train debug --evaluators.mine.kind json:loads": "loads(trial, every) must work",
    "train debug --collection.policy json:loads": "loads(planner, spaces) must work",
    "train debug --model.encoder torch.nn:Identity": "it must give (2, 32)",
    "train gym": "give --env.id",
    "train gym --env.id Pendulum": "did you mean 'Pendulum-v1'",
    "train gym --env.id Pendulum-v1 --env.kwargs.gravity 3": "unexpected keyword argument",
    "train gym --env.id Pendulum-v1 --env.horizon 1e6": "less than or equal to 10000",
    "train gym --env.id Pendulum-v1 --env.image-size 5000": "less than or equal to 1024",
    "train gym --env.id Pendulum-v1 --env.wrappers Nope": "give it as module:Name",
    "train gym --env.id Pendulum-v1 --env.wrapper-kwargs.Nope.x 1": "list it in env.wrappers",
    "train gym --env.id Pendulum-v1 --env.keys image": "it is not a Dict",
    "train gym --env.id Pendulum-v1 --env.labels angle": "give info.angle",
    "train gym --env.id Pendulum-v1 --env.labels observation,observation": "twice",
    "train gym --env.id Pendulum-v1 --env.labels observation.7": "finds no '7'",
    "train gym --env.id Pendulum-v1 --goals.labels angle": "nor any other",
    "train gym --env.id FrozenLake-v1 --env.labels info.porb": "there are prob",
    "train gym --env.id pathlib:Path": "must give a gymnasium.Env",
    "train control --env.id point-mas": "did you mean 'point_mass'",
    "check --env.id Nope-v0": "unknown Gymnasium id",
    "goals gridworld --out goals.png": "name a .goals file",
    "goals gridworld --from nowhere": "there is no picture nowhere",
    "goals gridworld --from .": "there is no picture in .",
    "reach nowhere": "required: --goal",
    "resume nowhere": "not a run folder",
    "eval nowhere": "not a run folder",
    "eval nowhere --jsno": "did you mean '--json'",
    "sync nowhere": "not a run folder",
}


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """Runs a command that must exit with 2, print one line and write nothing."""
    monkeypatch.chdir(tmp_path)

    def line(*args):
        before = list(tmp_path.rglob("*"))
        assert glamor_here(*args) == 2
        [message] = capsys.readouterr().err.splitlines()
        assert list(tmp_path.rglob("*")) == before
        return message

    return line


@pytest.mark.parametrize(("command", "cause"), REFUSED.items())
def test_bad_input_gets_one_line_with_the_cause(refusal, command, cause):
    assert cause in refusal(*command.split())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "[loop]\nbatchsize = 4",
            "my.toml, line 2: unknown setting 'loop.batchsize'; did you mean",
        ),
        ("[env]\nhorizon = 0", "my.toml, line 2: env.horizon is 0"),
        ("seed = 1\nsteps 5", "line 2"),
        ("seed = 1\nsteps =", "line 2"),
        ("# Mine\r\n\r\n[goals]\r\nlabels = [\r\n'x']\r\nseed = 'a'", "line 6: goals.seed is 'a'"),
    ],
)
def test_a_bad_config_file_is_named(refusal, tmp_path, text, cause):
    (tmp_path / "my.toml").write_text(text)
    assert cause in refusal("train", "debug", "--config", "my.toml")


def test_a_missing_extra_is_named(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "ale_py.roms", None)
    assert "pip install '.[atari]'" in refusal("train", "atari")


def test_a_folder_of_other_files_is_left_alone(refusal, tmp_path):
    (tmp_path / "thesis.tex").touch()
    assert "is not a run" in refusal("train", "debug", "--run-dir", tmp_path)


def test_a_real_process_exits_with_2_and_no_traceback():
    done = glamor_process("train", "debug", "--sede", "1", code=2)
    assert done.stderr == "glamor: unknown flag '--sede'; did you mean '--seed'?\n"


def test_flags_and_a_file_as_windows_saves_it_mean_the_same(tmp_path):
    text = "steps = 1e6\r\n[env]\r\npixels = true\r\n[goals]\r\nlabels = ['x']\r\n\r\n"
    (tmp_path / "my.toml").write_bytes(text.encode("utf-8-sig"))
    base = PRESETS["gridworld"]
    config = with_flags(base, {"steps": "1e6", "env.pixels": None, "goals.labels": "x"})
    assert config == with_file(base, tmp_path / "my.toml")
    assert (config.steps, config.env.pixels, config.goals.labels) == (10**6, True, ("x",))


def test_another_kind_of_environment_drops_the_presets_settings_for_it():
    config = with_flags(PRESETS["maze"], {"env.kind": "atari", "env.id": "seaquest"})
    assert (config.env.id, config.env.stack) == ("seaquest", 4)


@pytest.mark.parametrize(
    "command", ["train atari", "resume", "eval", "sync", "check", "goals", "reach"]
)
def test_help_imports_nothing_heavy(command):
    python = (sys.executable, "-X", "importtime", "-m", "glamor")
    done = glamor_process(*command.split(), "--help", command=python)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "wandb", "gymnasium", "av"}
    assert ('--env.id "pong"' in done.stdout) == ("atari" in command)


@pytest.mark.parametrize(
    "saved",
    [b"S.#\n...", b"\xef\xbb\xbfS.#\r\n...\r\n\r\n", b"\n  S.# \n\t...\n \n", b"S.#\r...\r"],
)
def test_a_map_file_as_people_save_it_becomes_the_same_setting(tmp_path, saved):
    (tmp_path / "my.txt").write_bytes(saved)
    args = Namespace(preset="maze", config=[], settings={"env.layout": str(tmp_path / "my.txt")})
    assert chosen_config(args).env.layout == "S.#\n...\n"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b"\r\nS..\r\n..\r\n", "line 3 of my.txt has 2 cells"),
        (b"S . .", "line 1 of my.txt has ' '"),
        (b"S.\n.S", "line 2 has a second"),
        (b"S.\n.\xe9", "line 2 of my.txt is not UTF-8"),
        (b"S" + b"." * 256, "the limit is 256"),
    ],
)
def test_a_broken_map_file_is_named_with_its_line(refusal, tmp_path, saved, cause):
    (tmp_path / "my.txt").write_bytes(saved)
    assert cause in refusal("train", "maze", "--env.layout", "my.txt")


def test_python_and_toml_spellings_of_false_both_reach_the_environment_as_false():
    for text in ("false", "False"):
        config = with_flags(PRESETS["gym"], {"env.kwargs.is_slippery": text})
        assert config.env.kwargs == {"is_slippery": False}

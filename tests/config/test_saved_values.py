import math
import random
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pytest

from glamor.config.identity import resume_config, saved_config
from glamor.config.overrides import as_table, differences, with_flags
from glamor.config.presets import PRESETS
from glamor.config.schema import Config
from glamor.config.validation import validated
from glamor.envs.config import GymConfig
from glamor.errors import BadInput
from glamor.runs.folder import RunFolder
from glamor.settings import Settings, setting
from tests.running import glamor_here

GYM = with_flags(PRESETS["gym"], {"evaluators.mine.kind": "mine:Mine"})
TEXTS = [
    "",
    "a.b",
    "a",
    "b",
    " ",
    "é😀",
    "a\r\nb",
    "\n",
    '"""',
    "\\",
    "\x00\x7f",
    "\u2028",
    "\ufeff",
]
VALUES = [*TEXTS, 0, 1, 1.0, -0.0, True, 2**64, -(10**40), 1e-320, {}, [], ()]
UNSAVABLE = [None, {1}, b"x", 1j, {1: 2}, "\udcff", {"\udcff": 1}, 10**400]
TOML_WORDS = [
    *("nan", "-inf", "[nan, inf]", "{x = nan}", "1e999", "1#2", "1\nx = 2", "1, x = 2"),
    *("2020-01-02", "07:32:00", "1979-05-27T07:32:00.5-07:00", "[2020-01-02, {t = 07:32:00}]"),
    *('{"a.b" = 1, a = {b = 2}}', "9" * 5000, "0x" + "f" * 5000, "[" * 3000, "[" * 50 + "]" * 50),
]


def random_value(rng, depth=0):
    kind, size = rng.random(), range(rng.randrange(1, 4))
    if depth == 3 or kind < 0.4:
        return rng.choice(UNSAVABLE if rng.random() < 0.08 else VALUES)
    if kind < 0.7:
        return {rng.choice(TEXTS): random_value(rng, depth + 1) for _ in size}
    return rng.choice([list, tuple])(random_value(rng, depth + 1) for _ in size)


def flags_with(place, text):
    if place == "meta.tasks":
        return {place: f"[{{'kwargs': {{'x': {text}}}}}]"}
    return {place: text}


def test_whatever_a_flag_accepts_comes_back_the_same_on_a_resume(tmp_path):
    rng, outcomes = random.Random(0), []
    places = ["env.kwargs.x", "evaluators.mine.options.x", "meta.tasks"]
    cases = [(places[0], text) for text in [*TOML_WORDS, *TEXTS, "\udcff", None]]
    cases += [(place, text) for place in ("env.id", "wandb.group") for text in ("a\r\nb", "\udcff")]
    cases += [(rng.choice(places), repr(random_value(rng))) for _ in range(60)]
    for number, (place, text) in enumerate(cases):
        try:
            config = with_flags(GYM, flags_with(place, text))
        except BadInput as error:
            [line] = str(error).encode().splitlines()
            outcomes.append("refused" if line.startswith(place.encode()) else line)
            continue
        with RunFolder(tmp_path / str(number)).own() as folder:
            folder.write_config(as_table(resume_config(folder, config)))
        assert repr(saved_config(folder)) == repr(config)
        with folder.config_file.open("a") as file:
            file.write("# an edit, so that this file is read and not its copy\n")
        assert not differences(saved_config(folder), config)
        assert repr(resume_config(folder, config)) == repr(config)
        outcomes.append("saved")
    assert set(outcomes) == {"saved", "refused"}
    assert outcomes.count("saved") > 60


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2020-01-02", "2020-01-02"),
        ("[(1, 2)]", [[1, 2]]),
        ("1#2", "1#2"),
        ("1\nx = 2", "1\nx = 2"),
        ("nan", math.nan),
        (str(2**100), 2**100),
    ],
)
def test_the_first_launch_gets_the_value_that_a_resume_will(text, value):
    assert repr(with_flags(GYM, {"env.kwargs.x": text}).env.kwargs) == repr({"x": value})


def test_values_that_an_environment_could_tell_apart_differ():
    values = [1, 1.0, True, "1", math.nan, [], {}, {"a": {}}, {"a.b": 1}, {"a": {"b": 1}}]
    configs = [GYM, *(replace(GYM, env=GymConfig(kwargs={"x": each})) for each in values)]
    for one in configs:
        assert [bool(differences(one, other)) for other in configs] == [
            x is not one for x in configs
        ]


def test_an_unsavable_value_is_refused_before_anything_is_written(tmp_path, capsys):
    flags = ("--env.id", "Pendulum-v1", "--env.kwargs.g", "[None]")
    assert glamor_here("train", "gym", "--run-dir", tmp_path / "run", *flags) == 2
    assert "env.kwargs.g needs a value" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_config_built_in_python_is_held_to_the_same_rule(tmp_path):
    def launched(**kwargs):
        return resume_config(RunFolder(tmp_path), Config(env=GymConfig(kwargs=kwargs))).env.kwargs

    kwargs = launched(size=(np.int64(2), np.float32(0.5)), file=Path("a.xml"))
    assert repr(kwargs) == "{'size': [2, 0.5], 'file': 'a.xml'}"
    with pytest.raises(BadInput, match=r"env\.kwargs\.start has a value of type ndarray"):
        launched(start=np.zeros(2))


def test_no_two_configs_share_a_default():
    GymConfig(id="A").kwargs["g"] = 4
    with_flags(Config(), {}).goals.periods["x"] = 1.0
    Config().goals.tolerances["x"] = 1.0
    assert GymConfig(id="B").kwargs == PRESETS["gym"].env.kwargs == {}
    assert Config().goals.periods == Config().goals.tolerances == {}


def test_a_preset_cannot_be_altered_through_a_config_made_from_it():
    preset = with_flags(GYM, {"env.kwargs.size": "[1]", "meta.tasks": "[{hold = 1}]"})
    before = repr(preset)
    made = replace(preset, seed=1)
    made.env.kwargs["size"].append(2)
    made.evaluators["mine"].options["x"] = 1
    made.meta.tasks[0].clear()
    del made.evaluators["video"]
    replace(preset.env, id="A").kwargs["g"] = 4
    assert repr(preset) == before


@dataclass(frozen=True)
class Decay(Settings):
    rate: float = setting(0.5, "How fast.", le=1)


@dataclass
class Options:
    weight: float
    decay: Decay = field(default_factory=Decay)

    def __post_init__(self):
        if self.weight == 7:
            raise ValueError("weight must not be 7")


def test_any_dataclass_is_made_from_a_table():
    assert validated(Options, {"weight": "2", "decay": {"rate": 1}}) == Options(2.0, Decay(1.0))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "options.weight needs a value"),
        ({"weight": 7}, "options: weight must not be 7"),
        ({"weight": math.inf}, "options.weight is inf; it should be a finite number"),
        ({"weight": {1}}, "options.weight has a value of type set"),
        ({"weight": 1, "wieght": 1}, "unknown setting 'options.wieght'; did you mean 'options.we"),
        ({"weight": 1, "decay": {"rate": 2}}, "options.decay.rate is 2; it should be less than"),
        ({"weight": 1, "decay": 2}, "options.decay is a group of settings; set one of them"),
    ],
)
def test_a_bad_table_is_refused_by_its_full_key(table, message):
    with pytest.raises(BadInput) as error:
        validated(Options, table, "options.")
    assert str(error.value).startswith(message)

from dataclasses import replace

from glamor.config.overrides import as_table, with_flags
from glamor.config.presets import PRESETS
from glamor.runs.folder import RunFolder
from glamor.tracking.destination import default_group
from glamor.tracking.rows import summary


def test_a_group_holds_the_seeds_of_one_experiment(tmp_path):
    def group(name, config):
        with RunFolder(tmp_path / name).own() as folder:
            folder.write_config(as_table(config))
        return default_group(folder)

    debug = PRESETS["debug"]
    first = group("first", debug)
    assert first.startswith("debug-open-")
    assert group("seed", replace(debug, seed=1, steps=5)) == first
    assert group("slip", with_flags(debug, {"env.slip": "0.1"})) != first


def test_the_summary_follows_the_closed_loop_or_else_another_agent():
    reference = {"env_steps": 0, "eval/random_train/total_achieved": 0.25}
    other = {**reference, "eval/open_train/total_achieved": 0.5}
    assert summary([reference]) == {}
    assert summary([{**reference, "eval/closed_test/total_achieved": None}]) == {}
    assert summary([other, {"env_steps": 10}]) == {
        "success/final": 0.5,
        "success/best": 0.5,
        "success/best_env_steps": 0,
        "success/random": 0.25,
    }
    assert summary([{**other, "eval/closed_test/total_achieved": 0.0}])["success/final"] == 0.0

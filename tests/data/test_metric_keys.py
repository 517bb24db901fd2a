import json

from glamor.data.metric_keys import EvalKey, main_success_key, success_keys
from glamor.reports.comparison import compare
from glamor.runs.folder import RunFolder
from glamor.tracking.rows import summary


def test_a_key_comes_apart_and_goes_together():
    key = EvalKey.parse("eval/random_restart_train/diff_a/b")
    assert (key.policy, key.goals, key.name) == ("random_restart", "train", "diff_a/b")
    assert str(key) == "eval/random_restart_train/diff_a/b"
    assert key.for_policy("idle") == "eval/idle_train/diff_a/b"
    assert key.for_metric("episodes") == "eval/random_restart_train/episodes"
    assert EvalKey.parse("gradients/encoder/norm") is EvalKey.parse("eval/seconds") is None


def test_the_main_trial_stands_for_a_run_and_a_reference_policy_never_does():
    keys = [str(EvalKey(trial)) for trial in ("idle_test", "open_test", "a_test", "closed_test")]
    assert list(map(str, success_keys([*keys, f"{keys[0]}_low"]))) == keys
    chosen = [main_success_key(keys[:count]) for count in (1, 2, 3, 4)]
    assert chosen == [None, *map(EvalKey.parse, keys[1:])]


def test_a_policy_whose_name_starts_like_a_reference_policys_is_an_agent_everywhere(tmp_path):
    key = "eval/random_restart_test/total_achieved"
    row = {"env_steps": 10, "eval/random_test/total_achieved": 0.25, key: 0.75}
    with RunFolder(tmp_path / "run").own() as folder:
        folder.metrics_file.write_text(json.dumps(row) + "\n")
    comparison = compare([folder])
    assert comparison.metrics == [key]
    assert comparison.panels[0].reference_scores(key) == {"random": 0.25}
    assert summary([row])["success/final"] == 0.75

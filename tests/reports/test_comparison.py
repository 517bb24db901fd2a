"""Which runs count, how they are grouped and named, and how far their curves go."""

import itertools
import json
import shutil

import numpy as np
import pytest

from glamor.errors import BadInput
from glamor.reports.compared_runs import SECONDS, STEPS, find_runs
from glamor.reports.comparison import compare
from glamor.reports.labels import telling_keys
from glamor.reports.tables import table_of
from tests.reports.made_runs import EVER, SCORE, make_run, make_seeds
from tests.running import ROOT

FULL = {0: 0.0, 1000: 1.0}
RATE = "optimiser.learning_rate"


def compared(*paths, **options):
    return compare(find_runs(list(map(str, paths)), print), **options)


def counts(comparison):
    return [(each.group.label, len(each.members)) for each in comparison.curves]


def noted(comparison, *texts):
    return any(all(text in note for text in texts) for note in comparison.notes)


def test_a_group_is_the_runs_that_learn_alike_and_is_named_by_its_algorithm(tmp_path):
    make_seeds(tmp_path, "a", [0.1, 0.2], {"algo": "dqn-her", RATE: 0.1, "loop.batch_size": 8})
    make_seeds(tmp_path, "b", [0.3, 0.4])
    make_run(tmp_path / "c", FULL, {"seed": 2, "machine.workers": 3, "logging.every": 7})
    comparison = compared(tmp_path)
    assert counts(comparison) == [("GLAMOR", 3), ("DQN+HER", 2)]
    assert [each.group.is_rewarded for each in comparison.curves] == [False, True]
    assert comparison.metrics == [SCORE, EVER]
    assert compared(*tmp_path.glob("b*")).metrics == [SCORE]


def test_only_the_algorithm_that_was_varied_names_a_further_setting(tmp_path):
    for rate in (10, 2):
        make_seeds(tmp_path, f"r{rate}", [0.5], {RATE: rate, "optimiser.weight_decay": rate})
    make_seeds(tmp_path, "gcsl", [0.5], {"algo": "gcsl"})
    labels = [label for label, _ in counts(compared(tmp_path))]
    assert labels == ["GLAMOR, learning_rate = 2.0", "GLAMOR, learning_rate = 10.0", "GCSL"]


def test_labels_take_the_fewest_settings_even_where_the_best_single_one_misleads():
    lure = [0, 0, 1, 3, 0, 0, 2, 3, 3]
    crowd = [{"lure": lure[n], "row": n // 3, "column": n % 3} for n in range(9)]
    assert telling_keys([crowd]) == ["row", "column"]
    corners = [{f"k{bit}": n >> bit & 1 for bit in range(5)} for n in range(32)]
    assert len(telling_keys([corners])) == 5


def test_a_changed_environment_is_named_though_the_algorithm_tells_the_groups_apart(tmp_path):
    make_seeds(tmp_path, "a", [0.5])
    make_seeds(tmp_path, "b", [0.5], {"algo": "gcsl", "env.horizon": 20})
    comparison = compared(tmp_path)
    assert counts(comparison) == [("GLAMOR, env.horizon = 10", 1), ("GCSL, env.horizon = 20", 1)]
    assert noted(comparison, "env.horizon")
    assert comparison.panels[0].reference_scores(SCORE) == {}


def test_a_run_of_an_earlier_release_groups_with_an_equal_new_one(tmp_path):
    old = shutil.copytree(ROOT / "tests/stored_runs/format-1", tmp_path / "old")
    new = shutil.copytree(old, tmp_path / "new")
    first = json.loads((old / "run.json").read_text())["first_config"]
    first |= {"seed": 1, "algo": "glamor", "goals": first["goals"] | {"start": "independent"}}
    (new / "run.json").write_text(json.dumps({"format": 2, "id": "new", "first_config": first}))
    assert counts(compared(tmp_path)) == [("GLAMOR", 2)]


def test_a_run_counts_once_however_it_is_given_and_so_does_a_seed(tmp_path):
    make_seeds(tmp_path, "a", [0.2, 0.4])
    make_run(tmp_path / "again", {0: 0.0, 500: 0.9})
    make_run(tmp_path / "script", FULL, None)
    shutil.copytree(tmp_path / "script", tmp_path / "script-copy")
    (tmp_path / "link").symlink_to(tmp_path / "a-s1")
    (tmp_path / "a.log").write_text("stray")
    (tmp_path / "sheets").mkdir()
    comparison = compared(tmp_path, *tmp_path.iterdir())
    assert counts(comparison) == [("GLAMOR", 2), ("script", 1)]
    assert comparison.curves[0].final(SCORE)[0] == pytest.approx(0.3)
    assert noted(comparison, "again repeats the seed of a-s0")
    assert noted(comparison, "script-copy is a copy of script")
    assert len(comparison.panels) == 1


@pytest.mark.parametrize(
    ("change", "aspect"),
    [
        ({"goals": (0, 2)}, "different goals"),
        ({"goals": (0, 1, 0, 1)}, "different episodes"),
        ({"tolerance": 0.6}, "different tolerances"),
        ({"reset_seed": 8}, "different episodes"),
    ],
)
@pytest.mark.parametrize("by", [(), ("algo",)])
def test_equal_settings_are_not_pooled_if_the_files_differ(tmp_path, change, aspect, by):
    make_seeds(tmp_path, "a", [0.1, 0.2])
    make_run(tmp_path / "odd", FULL, {"seed": 2}, **change)
    comparison = compared(tmp_path, by=by)
    assert [len(panel.runs) for panel in comparison.panels] == [2, 1]
    assert noted(comparison, aspect, "odd")


def test_goals_are_checked_without_records_and_panels_name_what_changed_them(tmp_path):
    for seed in (0, 1):
        run = make_run(tmp_path / f"g{seed}", FULL, {"goals.seed": seed}, goals=(seed, 5))
        shutil.rmtree(run.path / "records")
    comparison = compared(tmp_path)
    titles = [f"Grid world (open), goals.seed = {seed}" for seed in (0, 1)]
    assert [panel.title for panel in comparison.panels] == titles
    assert noted(comparison, "could not be checked", "g0, g1")


def test_by_pools_aloud_and_never_one_seed_twice(tmp_path):
    make_run(tmp_path / "a", FULL)
    make_run(tmp_path / "b", FULL, {"seed": 1, RATE: 0.1})
    comparison = compared(tmp_path, by=["algo"])
    assert counts(comparison) == [("GLAMOR", 2)]
    assert noted(comparison, "pooled", RATE)
    make_run(tmp_path / "c", FULL, {RATE: 0.1})
    with pytest.raises(BadInput, match=f"same seed; add {RATE}"):
        compared(tmp_path, by=["algo"])


def test_scripts_runs_are_grouped_by_their_folder_on_request(tmp_path):
    for name in ("mine/0", "mine/1", "other/0"):
        make_run(tmp_path / name, FULL, None)
    paths = list(tmp_path.iterdir())
    assert counts(compared(*paths)) == [("mine/0", 1), ("mine/1", 1), ("other/0", 1)]
    assert counts(compared(*paths, by=["folder"])) == [("mine", 2), ("other", 1)]


@pytest.mark.parametrize("x", [STEPS, SECONDS])
def test_a_curve_is_the_mean_of_its_runs_lines_and_ends_with_the_first_of_them(tmp_path, x):
    rng, lines = np.random.default_rng(0), []
    for seed in range(4):
        steps = [0, *(n + int(rng.integers(60)) for n in range(250, 1001, 250))]
        scores, pace = dict(zip(steps, rng.random(5).tolist(), strict=True)), (1 + seed) / 100
        make_run(tmp_path / str(seed), scores, {"seed": seed}, pace=pace)
        lines.append([(step * (1, pace)[x], score) for step, score in scores.items()])

    def value(line, at):
        pairs = itertools.pairwise(line)
        return next(u + (v - u) * (at - a) / (b - a) for (a, u), (b, v) in pairs if a <= at <= b)

    comparison = compared(tmp_path, x=x)
    [outcome] = comparison.curves
    curve = outcome.points(SCORE, x)
    assert (len(curve), curve[-1, 0]) == (5, min(line[-1][0] for line in lines))
    expected = [sum(value(line, at) for line in lines) / 4 for at in curve[:, 0]]
    assert curve[:, 1] == pytest.approx(expected)
    assert outcome.final(SCORE)[0] == pytest.approx(sum(line[-1][1] for line in lines) / 4)
    assert noted(comparison, "fastest seed") == (x == SECONDS)


def test_crashed_runs_are_named_and_are_in_no_part_of_the_mean(tmp_path):
    make_seeds(tmp_path, "a", [0.2, 0.4])
    make_run(tmp_path / "crashed", {0: 0.9, 990: 0.9}, {"seed": 2})
    make_run(tmp_path / "nulls", {0: 0.9, 1000: None}, {"seed": 3})
    make_run(tmp_path / "empty", {}, {"seed": 4})
    make_run(tmp_path / "broken", FULL, {"seed": 5}).metrics_file.write_text('{"eval\n')
    comparison = compared(tmp_path)
    curve = comparison.curves[0].points(SCORE, STEPS)
    assert curve == pytest.approx(np.array([[0, 0, 0, 0], [1000, 0.3, 0.2, 0.4]]))
    assert noted(comparison, "crashed has values up to step 990 of 1,000")
    assert all(noted(comparison, name) for name in ("nulls has", "empty has", "broken is left"))


def test_a_longer_run_is_cut_and_a_far_shorter_one_is_left_out(tmp_path):
    make_seeds(tmp_path, "a", [0.5, 0.5])
    make_run(tmp_path / "long", {0: 0.0, 2000: 1.0}, {"seed": 2, "steps": 2000})
    make_run(tmp_path / "trial", {0: 0.0, 10: 0.0}, {"seed": 3, "steps": 10})
    comparison = compared(tmp_path)
    [outcome] = comparison.curves
    assert (len(outcome.members), outcome.final(SCORE).tolist()) == (3, [0.5] * 3)
    assert noted(comparison, "long went further")
    assert noted(comparison, "trial finished at step 10")


def test_runs_in_progress_are_compared_as_far_as_they_got(tmp_path):
    for seed, step in enumerate((510, 520, 0)):
        make_run(tmp_path / f"s{seed}", {0: 0.0, step: 0.5}, {"seed": seed})
    [outcome] = compared(tmp_path).curves
    assert (outcome.end, len(outcome.unfinished), len(outcome.short)) == (510, 2, 1)


def test_groups_that_end_apart_are_named_and_until_aligns_them(tmp_path):
    make_run(tmp_path / "a", FULL)
    make_run(tmp_path / "b", {0: 0.0, 4000: 1.0}, {"algo": "gcsl", "steps": 4000})
    assert noted(compared(tmp_path), "--until 1000")
    finals = [each.final(SCORE)[0] for each in compared(tmp_path, until=1000).curves]
    assert finals == [1.0, 0.25]
    [rows] = table_of(compared(tmp_path, until=1000)).blocks
    assert [row[3] for row in rows[:2]] == ["1,000", "1,000 (interpolated)"]


def test_no_value_is_taken_from_before_a_runs_first_row(tmp_path):
    make_run(tmp_path / "late", {800: 0.5, 1000: 1.0})
    comparison = compared(tmp_path, until=500)
    assert counts(comparison) == [("GLAMOR", 0)]
    assert noted(comparison, "late has values only from step 800")

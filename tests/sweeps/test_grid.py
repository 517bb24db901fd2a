"""What a sweep's command line stands for, and what it refuses. Nothing trains here."""

import pytest

from glamor.cli import sweep
from glamor.cli.parser import Parser
from glamor.cli.sweep import sweep_configs
from glamor.config.overrides import as_table, flatten
from glamor.jobs.executor import Resources
from glamor.jobs.run import Placement
from glamor.runs.folder import RunFolder
from glamor.sweeps.folders import folders_for
from glamor.sweeps.run import jobs_for
from glamor.sweeps.status import SweepRun
from tests.running import glamor_here


def runs_of(words, out):
    parser = Parser("glamor sweep", "")
    sweep.add_arguments(parser)
    args = parser.parse([*words.split(), "--out", str(out)])
    configs = sweep_configs(args)
    return list(map(SweepRun, configs, folders_for(configs, args.settings, out)))


def begin(words, out):
    """The names of the sweep's folders, each left as a launch leaves it before its first step."""
    runs = runs_of(words, out)
    for run in runs:
        with RunFolder(run.path).own() as folder:
            folder.write_config(as_table(run.config))
    return [run.path.name for run in runs]


@pytest.mark.parametrize(
    ("words", "key", "values"),
    [
        ("debug --seed 0-2,7,1", "seed", [0, 1, 2, 7]),
        ("debug,maze", "preset", ["debug", "maze"]),
        ("debug --algo glamor,gcsl", "algo", ["glamor", "gcsl"]),
        ("debug --env.slip 1e-1,0.1,0.2", "env.slip", [0.1, 0.2]),
        ("debug --env.id 1-3,'a,b'", "env.id", ["1-3", "a,b"]),
        ("debug --env.pixels true,false", "env.pixels", [True, False]),
        ("debug --model.channels 4,8", "model.channels", [[4, 8]]),
        ("debug --model.channels [4,8],[16]", "model.channels", [[4, 8], [16]]),
        ("debug --goals.labels [x],[x,y],[]", "goals.labels", [["x"], ["x", "y"], []]),
        ("debug --env.kind gym --env.keys a,b", "env.keys", [["a", "b"]]),
        ("gym --env.kwargs.size [1,2],3,'a,b'", "env.kwargs.size", [[1, 2], 3, "a,b"]),
    ],
)
def test_commas_give_values_and_brackets_keep_lists_whole(tmp_path, words, key, values):
    assert [dict(flatten(as_table(run.config)))[key] for run in runs_of(words, tmp_path)] == values


def test_the_grid_is_a_product_with_readable_names_and_seeds_last(tmp_path):
    runs = runs_of("debug --algo glamor,gcsl --env.slip 0,0.2 --seed 3,4", tmp_path)
    stems = ["debug", "debug-slip=0.2", "debug-gcsl", "debug-gcsl-slip=0.2"]
    names = [run.path.name.rpartition("-")[0] for run in runs]
    assert names == [f"{stem}-s{seed}" for seed in (3, 4) for stem in stems]


def test_a_widened_sweep_finds_its_runs(tmp_path):
    first = begin("debug --seed 0,1 --env.horizon 12", tmp_path)
    (tmp_path / first[1]).rename(tmp_path / "renamed")
    wider = begin("debug --env.slip 0.2,0 --env.horizon 12,8 --seed 0-2 --steps 900", tmp_path)
    assert len(set(wider)) == 12
    assert (wider[2], wider[6]) == (first[0], "renamed")


def test_runs_that_differ_only_in_free_settings_keep_a_folder_each(tmp_path):
    [plain] = begin("debug --steps 500", tmp_path)
    longer, same = begin("debug --steps 900,500", tmp_path)
    assert same == plain
    assert "steps=900" in longer
    assert begin("debug --steps 900", tmp_path) == [longer]
    four = begin("debug --steps 500,900 --machine.threads 1,2", tmp_path)
    assert len(set(four)) == 4
    assert four[::2] == [plain, longer]


@pytest.mark.parametrize(
    ("flags", "asked", "threads", "needs"),
    [
        ("--machine.threads 0", Placement(), 1, Resources(1, 1)),
        ("--machine.threads 0", Placement(cpus=3, gpus=0.5), 3, Resources(3, 0.5)),
        ("--machine.threads 4 --machine.device cpu", Placement(), 4, Resources(4, 0)),
        ("--machine.workers 2", Placement(gpus=0), 1, Resources(2, 0)),
    ],
)
def test_threads_follow_the_request_and_a_run_reserves_what_it_uses(
    tmp_path, flags, asked, threads, needs
):
    [job] = jobs_for(runs_of(f"debug {flags}", tmp_path), asked, has_gpus=True)
    assert job.call.args[0].machine.threads == threads
    assert (job.needs.cpus, job.needs.gpus) == (needs.cpus, needs.gpus)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--seeds 0,1", "did you mean '--seed'"),
        ("--algos glamor,gcsl", "did you mean '--algo'"),
        ("--seed 0,", "a value is missing"),
        ("--seed 4-0", "as in 0-4"),
        ("--seed 0-99999999999", "at most 1,000"),
        ("--seed 0-99 --env.horizon 1-11", "1,100 runs"),
        ("--model.channels [4],8", "each list in brackets"),
        ("--model.channels [4,8", "unmatched"),
        ("--env.slip 0,2", "env.slip is 2"),
        ("--env.id open,mazr", "did you mean 'maze'"),
        ("--goals.labels [x],[z]", "'z'"),
        ("--jobs 0", "above 0"),
        ("--gpus 1.5", "whole number"),
        ("--cpus 5000", "5000 CPU"),
        ("--buffer.capacity 100,100000000000", "this machine offers"),
        ("--machine.device cuda --gpus 0", "--gpus above 0"),
    ],
)
def test_bad_input_is_refused_in_a_line_before_anything_starts(tmp_path, capsys, flags, said):
    assert glamor_here("sweep", "debug", "--out", tmp_path / "out", *flags.split()) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert said in line
    assert not (tmp_path / "out").exists()

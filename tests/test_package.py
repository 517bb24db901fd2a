"""The package as a user gets it: installed outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.running import ROOT, glamor_process


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a fresh git repository, so that uncommitted changes count."""
    path = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, path / name, follow_symlinks=False)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
        run("git", *command, cwd=path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_trains_and_owns_no_other_name(tmp_path, repository, source):
    pip = (sys.executable, "-m", "pip", "-q")
    wanted = f"git+file://{repository}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "-w", tmp_path, repository)
        [wanted] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    run(*pip, "--python", tmp_path / "venv/bin/python", "install", "--no-deps", wanted)

    [site] = tmp_path.glob("venv/lib/*/site-packages")
    assert {path.name.split("-")[0] for path in site.iterdir()} == {"glamor"}
    for folder in ("glamor", "envs", "evals", "experiments"):
        for file in [*(ROOT / folder).rglob("*.py"), *(ROOT / folder).glob("reports/page/*")]:
            assert (site / "glamor" / str(file.relative_to(ROOT)).removeprefix("glamor/")).exists()

    # Dependencies come from here; a path in a .pth file brings no editable install with it.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    for name in ("envs", "evals", "experiments"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the user has one too')")
    done = glamor_process(
        "train", "gridworld", command=[tmp_path / "venv/bin/glamor"], cwd=tmp_path
    )
    assert "(49 of 49)" in done.stdout or "(48 of 49)" in done.stdout


def pins(name):
    lines = (line.partition("#")[0].strip() for line in (ROOT / name).read_text().splitlines())
    listed = [Requirement(line) for line in lines if line and not line.startswith("-r")]
    return {each.name: str(each.specifier).removeprefix("==") for each in listed}


def test_the_demo_installs_just_the_dependencies_and_all_pins_are_in_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    core = [*map(Requirement, project["dependencies"])]
    extras = [Requirement(x) for extra in project["optional-dependencies"].values() for x in extra]
    assert pins("requirements.txt").keys() == {each.name for each in core}
    pinned = pins("requirements.txt") | pins("requirements-dev.txt")
    for each in core + extras:
        assert pinned[each.name] in each.specifier


def test_make_refuses_a_python_that_torch_has_no_build_for(tmp_path):
    for name in ("Makefile", "requirements.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "python").write_text("#!/bin/sh\necho 3.15\n")
    (tmp_path / "python").chmod(0o755)
    command = ["env", "-u", "MAKEFLAGS", "make", "demo", "PYTHON=./python"]
    [line] = glamor_process(code=2, command=command, cwd=tmp_path).stderr.splitlines()
    assert "needs Python 3.11 to 3.14, and ./python is 3.15" in line
    assert not (tmp_path / ".venv").exists()


def test_the_engine_needs_only_torch_numpy_gymnasium_and_tqdm():
    names = "BatchTrainGLAMOR, Collection, GlamorLearner, SamplingPlanner, TerminalSink"
    loaded = run(
        sys.executable, "-c", f"from glamor import {names}; import sys; print(*sys.modules)"
    )
    assert "torch" in loaded.split()
    assert not {"PIL", "pydantic", "wandb", "av", "safetensors", "zstandard"} & set(loaded.split())

"""Scoring a snapshot of a run again, with other goals or planner settings if wished."""

from dataclasses import replace
from pathlib import Path

from glamor.data.progress import Progress
from glamor.data.results import Result
from glamor.errors import BadInput
from glamor.evals.config import EvaluatorConfig
from glamor.experiments.config import Config
from glamor.experiments.machine import settle
from glamor.experiments.parts import make_evaluators, make_sampler
from glamor.experiments.task import Task, probe_env
from glamor.runs.folder import RunFolder
from glamor.runs.goal_files import read_goals
from glamor.runs.snapshots import find_snapshot, read_agent
from glamor.stopping import interruptible


def evaluate(
    folder: RunFolder,
    config: Config,
    evaluators: dict[str, EvaluatorConfig],
    step: int | None = None,
    goal_file: Path | None = None,
) -> dict[str, Result]:
    """The row that `evaluators` give. Nothing is written to the folder."""
    step, snapshot = find_snapshot(folder, step)
    probe, task = probe_env(config), Task.read(folder.goal_directory, config.env.id)
    if goal_file:
        goals = read_goals(goal_file, config.env.id)
        if (shape := goals[0].frame.shape) != probe.spaces.frame_shape:
            raise BadInput(
                f"the goals in {goal_file} have shape {shape}, not {probe.spaces.frame_shape}; "
                "give goals from the same environment"
            )
        task = replace(task, goals={"test": goals})
    _, compute = settle(config.machine)
    model = read_agent(snapshot, compute).model
    row: dict[str, Result] = {"env_steps": step}
    moment = Progress(step)
    with make_sampler(config, probe) as sampler, interruptible():
        config = replace(config, evaluators=evaluators)
        for evaluator in make_evaluators(config, task, sampler, model, compute).values():
            row |= evaluator.evaluate(moment)
    return row

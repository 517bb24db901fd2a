"""Fine-tune a run's weights as a new run, in a changed environment or on other goals."""

import argparse
from dataclasses import replace
from pathlib import Path

from glamor.cli.choosing import add_config_files, from_run, given_keys
from glamor.cli.parser import Parser
from glamor.cli.run_argument import add_run_argument
from glamor.cli.train import add_run_dir
from glamor.config.identity import default_folder, first_config, parent_experiment, saved_config
from glamor.config.overrides import differences
from glamor.config.presets import preset_behind
from glamor.config.schema import Config, DataConfig, ParentConfig
from glamor.console import say
from glamor.errors import BadInput
from glamor.runner.budget import with_online_budget
from glamor.runner.train import launch
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import find_snapshot
from glamor.stopping import interruptible
from glamor.training.config import MetaConfig

FIXED = ("algo", "model", "memory", "meta", "parent")


def add_arguments(parser: Parser) -> None:
    add_run_argument(parser, ())
    add_config_files(parser)
    words = "the step of the snapshot to start from; default: the latest"
    parser.add_argument("--step", type=int, metavar="N", help=words)
    add_run_dir(parser)


def run(args: argparse.Namespace) -> None:
    from glamor.runner.compatibility import check_features

    folder = RunFolder.open(args.dir)
    base = _inherited(folder, args.step)
    config = from_run(base, args)
    for key in differences(base, config):
        if key.split(".")[0] in FIXED and key != "parent.rehearsal":
            raise BadInput(f"{key} comes from the parent; leave it out")
    is_new_env = any(key.startswith("env.") for key in differences(base, config))
    if is_new_env and config.goals.files == base.goals.files:
        config = replace(config, goals=replace(config.goals, files={}, files_checksum=""))
    check_features(config)
    if config.parent.rehearsal and "parent.rehearsal" not in given_keys(args):
        share = _default_rehearsal(config, args.run_dir)
        config = replace(config, parent=replace(config.parent, rehearsal=share))
    path = args.run_dir or default_folder(config)
    if path.resolve().is_relative_to(folder.path.resolve()):
        raise BadInput(f"{path} is in the parent, which stays as it is; give another --run-dir")
    launch(config, path)


def _default_rehearsal(config: Config, run_dir: Path | None) -> float:
    """The share that the run in `run_dir` already has, or else the one that suits `config`."""
    from glamor.runner.rehearsal import reason_not_to_rehearse

    if run_dir and RunFolder(run_dir).holds_run() and (first := first_config(RunFolder(run_dir))):
        return first.parent.rehearsal
    with interruptible():
        reason = reason_not_to_rehearse(config)
    if reason:
        say(f"the parent's data is not rehearsed: {reason}")
    return 0 if reason else config.parent.rehearsal


def _inherited(folder: RunFolder, step: int | None) -> Config:
    """The settings inherited from the parent: all but its dataset and its meta-learning."""
    config = saved_config(folder)
    step, _ = find_snapshot(folder, step)
    parent = ParentConfig(str(folder.path), folder.id, step, parent_experiment(config, step))
    if config.meta.method != "off":
        # Its tasks look alike and move differently, so their episodes would mislead.
        parent, preset = replace(parent, rehearsal=0), preset_behind(config)
        config = replace(config, steps=preset.steps, logging=preset.logging)
    if config.data.counts_updates:
        config = with_online_budget(config)
    return replace(config, parent=parent, data=DataConfig(), meta=MetaConfig())

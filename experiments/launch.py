"""Starting, resuming or recognising as finished the run that a config describes."""

from pathlib import Path

from glamor.experiments.config import Config
from glamor.experiments.identity import continuing, default_folder
from glamor.runs.folder import RunFolder
from glamor.runs.terminal import say


def launch(config: Config, run_dir: str | Path | None = None) -> RunFolder:
    """Train until `config.steps`, from the folder's checkpoint if it has one."""
    folder = RunFolder(run_dir or default_folder(config))
    config = continuing(folder, config)
    if folder.holds_run() and (steps := folder.recorded_steps()) >= config.steps:
        say(f"{folder.path} is finished at step {steps:,}; give a larger --steps to go on")
    else:
        from glamor.experiments.training_run import train_in

        train_in(folder, config)
    print(*_summary(folder), sep="\n")
    return folder


def _summary(folder: RunFolder) -> list[str]:
    """The latest scores and videos."""
    latest = {key: value for row in folder.rows() for key, value in row.items()}
    lines = {"run": str(folder.path)}
    for key, value in latest.items():
        if key.endswith("/total_achieved"):
            policy, goals = key.split("/")[1].split("_", 1)
            name = policy if policy in ("random", "idle") else f"agent ({policy} loop)"
            episodes = latest[key.replace("total_achieved", "episodes")]
            count = f"{round(value * episodes)} of {episodes}"
            lines[f"{name} on {goals} goals"] = f"{value:.2f} ({count})"
        elif isinstance(value, dict) and "video" in value:
            lines[f"video of {key.split('/')[1]}"] = str(folder.path / value["video"])
    width = max(map(len, lines)) + 2
    return [f"{name + ':':{width}}{value}" for name, value in lines.items()]

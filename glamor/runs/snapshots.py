"""Weight snapshots: plain safetensors files, each enough to rebuild its agent."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import safetensors
from pydantic import TypeAdapter

from glamor.acting.config import PlannerConfig
from glamor.data.progress import Progress
from glamor.data.results import Result, Weights
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array
from glamor.errors import BadInput, describe
from glamor.models.config import ModelConfig
from glamor.plugins import name_of
from glamor.runs.config_file import storable
from glamor.runs.files import Damaged, checksum
from glamor.runs.folder import RunFolder
from glamor.runs.migrations import upgraded_description

if TYPE_CHECKING:
    from glamor.models.goal_model import GoalModel


@dataclass(frozen=True)
class Description:
    """What it takes to rebuild the agent around a snapshot's weights."""

    spaces: Spaces
    model: ModelConfig
    planner: PlannerConfig
    model_class: str  # as `class_name` gives it
    algorithm_class: str = ""  # likewise; empty in a run that was assembled by hand
    options: dict[str, Any] = field(default_factory=dict)
    extras: dict[str, dict[str, Any]] = field(default_factory=dict)  # of further networks, by name


def class_name(kind: type) -> str:
    """`Name` for a class of glamor's own, and `module:Name` for any other."""
    is_shipped = kind.__module__.startswith(("glamor.models.", "glamor.algorithms."))
    return kind.__name__ if is_shipped else name_of(kind)


@dataclass(frozen=True)
class WeightSnapshots:
    """An evaluator whose one result is the weights, with the planner that `load` will use."""

    model: "GoalModel"
    planner: PlannerConfig
    every: int
    extras: Mapping[str, Callable[[], Weights]] = field(default_factory=dict)

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        model, algorithm, arrays = self.model, self.model.options, self.model.arrays()
        extras = {name: weights() for name, weights in self.extras.items()}
        for name, extra in extras.items():
            arrays |= {f"{name}/{key}": each for key, each in extra.arrays.items()}
        description = Description(
            model.spaces,
            model.config,
            self.planner,
            class_name(type(model)),
            class_name(type(algorithm)) if algorithm else "",
            storable(algorithm.saved_options()) if algorithm else {},
            {name: extra.description for name, extra in extras.items()},
        )
        return {"snapshot": Weights(arrays, asdict(description))}


def arrays_of(arrays: Mapping[str, Array], extra: str = "") -> dict[str, Array]:
    """A snapshot's weights of the further network of that name; by default, those of the model."""
    pairs = ((key.rpartition("/"), each) for key, each in arrays.items())
    return {name: each for (owner, _, name), each in pairs if owner == extra}


def find_snapshot(folder: RunFolder, step: int | None) -> tuple[int, Path]:
    """The snapshot taken at `step`, by default the latest."""
    snapshots = folder.snapshots()
    if not snapshots:
        raise BadInput(f"{folder.path} has no snapshot yet; let it train, or resume it")
    step = max(snapshots) if step is None else step
    if step not in snapshots:
        steps = ", ".join(map(str, snapshots))
        raise BadInput(f"{folder.path} has no snapshot at step {step}; choose from {steps}")
    return step, snapshots[step]


def read_snapshot(path: Path) -> tuple[Description, dict[str, Array]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if checksum(arrays) != metadata["crc32"]:
            raise ValueError("its checksum is wrong")
        table = upgraded_description(json.loads(metadata["description"]))
        description = TypeAdapter(Description).validate_python(table)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise Damaged(f"{path} is damaged ({describe(error)}); load another step") from None
    return description, arrays


def saved_spaces(folder: RunFolder) -> Spaces | None:
    """The spaces that a run has been training with, if it has an intact snapshot."""
    for path in folder.snapshots().values():
        with suppress(Damaged):
            return read_snapshot(path)[0].spaces
    return None

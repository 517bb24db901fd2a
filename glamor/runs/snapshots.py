"""Weight snapshots: plain safetensors files, each enough to rebuild its agent."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import safetensors
from pydantic import TypeAdapter

from glamor.acting.agent import Agent
from glamor.acting.config import PlannerConfig
from glamor.data.labels import Circular
from glamor.data.progress import Progress
from glamor.data.results import Result, Weights
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array
from glamor.errors import BadInput, describe
from glamor.models.arrays import as_tensors, copied_arrays
from glamor.models.compute import Compute
from glamor.models.config import ModelConfig, OutcomeConfig
from glamor.models.glamor_model import GlamorModel
from glamor.models.goal_model import EncoderFactory, GoalModel
from glamor.models.one_step_model import OneStepModel
from glamor.outcomes.predictor import OutcomePredictor
from glamor.runs.files import Damaged, checksum
from glamor.runs.folder import RunFolder

_OUTCOME = "outcome/"


@dataclass(frozen=True)
class Description:
    spaces: Spaces
    model: ModelConfig
    planner: PlannerConfig
    one_step: bool = False
    outcome: OutcomeConfig = OutcomeConfig()
    tolerances: dict[str, float | Circular] = field(default_factory=dict)  # of that model's labels


@dataclass(frozen=True)
class WeightSnapshots:
    """An evaluator whose one result is the weights, with the planner that `load` will use."""

    model: GoalModel
    planner: PlannerConfig
    every: int
    predictor: OutcomePredictor | None = None

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        one_step = isinstance(self.model, OneStepModel)
        description = Description(self.model.spaces, self.model.config, self.planner, one_step)
        arrays = self.model.arrays()
        if outcome := self.predictor and self.predictor.outcome:
            description = replace(
                description, outcome=outcome.config, tolerances=outcome.tolerances
            )
            arrays |= copied_arrays(outcome.state_dict(prefix=_OUTCOME))
        return {"snapshot": Weights(arrays, asdict(description))}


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
        description = TypeAdapter(Description).validate_python(json.loads(metadata["description"]))
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise Damaged(f"{path} is damaged ({describe(error)}); load another step") from None
    return description, arrays


def saved_spaces(folder: RunFolder) -> Spaces | None:
    """The spaces that a run has been training with, if it has a whole snapshot."""
    for path in folder.snapshots().values():
        with suppress(Damaged):
            return read_snapshot(path)[0].spaces
    return None


def read_agent(path: Path, compute: Compute, encoder: EncoderFactory | None = None) -> Agent:
    description, arrays = read_snapshot(path)
    kind = OneStepModel if description.one_step else GlamorModel
    model = kind(description.spaces, description.model, encoder=encoder)
    model.load_arrays(agent_arrays(arrays))
    predictor = None
    if description.outcome.learn:
        predictor = OutcomePredictor.new(
            model, description.outcome, description.tolerances, compute
        )
        own = {name: arrays[_OUTCOME + name] for name in predictor.outcome.state_dict()}
        predictor.outcome.load_state_dict(as_tensors(own))
    return Agent(model.to(compute.device), description.planner, compute, predictor)


def agent_arrays(arrays: dict[str, Array]) -> dict[str, Array]:
    """A snapshot's, less the outcome model's."""
    return {name: each for name, each in arrays.items() if not name.startswith(_OUTCOME)}


def load(
    run: str | Path,
    step: int | None = None,
    device: str | None = None,
    encoder: EncoderFactory | None = None,
) -> Agent:
    """The agent of a run's latest snapshot, or of the one at `step`. Needs no environment.

    It imports no code of the user's, so a run with a custom `encoder` must be handed it.
    """
    _, path = find_snapshot(RunFolder.open(run), step)
    return read_agent(path, Compute.choose(device or "auto"), encoder)

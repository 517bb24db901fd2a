"""Making an agent: around a new model, or from a snapshot."""

from pathlib import Path

from glamor.acting.agent import Agent
from glamor.acting.config import PlannerConfig
from glamor.acting.predictor import Predictor
from glamor.algorithms.algorithm import Algorithm
from glamor.algorithms.hindsight import GLAMOR
from glamor.algorithms.lookup import SHIPPED, algorithm_class, algorithm_of, with_options
from glamor.config.schema import Config
from glamor.data.results import Weights
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.interfaces import Planner
from glamor.models.compute import Compute
from glamor.models.goal_model import EncoderFactory, GoalModel
from glamor.outcomes.predictor import OutcomePredictor
from glamor.plugins import is_plugin, load_plugin, short_name, wrap_user_errors
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import Description, arrays_of, class_name, find_snapshot, read_snapshot


def load(
    run: str | Path,
    step: int | None = None,
    device: str | None = None,
    encoder: EncoderFactory | None = None,
    algo: type[Algorithm] | Algorithm | None = None,
) -> Agent:
    """The agent of a snapshot file, or of a run's snapshot at `step`, by default the latest.

    It needs no environment and imports no code, so hand it your own `encoder` or `algo`.
    """
    path = Path(run).expanduser()
    if not (path.is_file() and path.suffix == ".safetensors"):
        _, path = find_snapshot(RunFolder.open(run), step)
    elif step is not None:
        raise BadInput(f"{run} is one snapshot; give `step` only with a run's folder")
    kind = type(algo) if isinstance(algo, Algorithm) else algo
    return _read_agent(path, Compute.choose(device or "auto"), encoder, kind)


def read_agent(path: Path, config: Config, compute: Compute) -> Agent:
    """The agent of a snapshot, importing the user's classes that the run's `config` names."""
    return _read_agent(path, compute, _user_encoder(config), algorithm_class(config.algo))


def new_model(config: Config, spaces: Spaces, compute: Compute) -> GoalModel:
    algorithm, encoder = algorithm_of(config), _user_encoder(config)
    with wrap_user_errors(f"making the model of {config.algo}"):
        return algorithm.make_model(config, spaces, encoder).to(compute.device)


def agent_of(
    model: GoalModel, config: PlannerConfig, compute: Compute, predictor: Predictor | None = None
) -> Agent:
    """`model` with the planner of its own algorithm; GLAMOR's, for one that was made by hand."""
    algorithm: Algorithm = model.options or GLAMOR()

    def make_planner(planner: PlannerConfig) -> Planner:
        return algorithm.make_planner(model, planner, compute, predictor)

    return Agent(model, config, make_planner, predictor)


def _user_encoder(config: Config) -> EncoderFactory | None:
    name = config.model.encoder
    return load_plugin(name, "model.encoder") if is_plugin(name) else None


def _read_agent(
    path: Path, compute: Compute, encoder: EncoderFactory | None, algo: type[Algorithm] | None
) -> Agent:
    description, arrays = read_snapshot(path)
    algorithm = _algorithm(description, algo)
    model = algorithm.model(description.spaces, description.model, 0, encoder, algorithm)
    model.load_arrays(arrays_of(arrays))
    predictor = None
    if outcome := description.extras.get("outcome"):
        weights = Weights(arrays_of(arrays, "outcome"), outcome)
        predictor = OutcomePredictor.from_weights(model, weights, compute)
    return agent_of(model.to(compute.device), description.planner, compute, predictor)


def _algorithm(saved: Description, given: type[Algorithm] | None) -> Algorithm:
    """The `given` or shipped algorithm that the snapshot names. No other stands in for it."""
    for kind in [algorithm_class(given)] if given else SHIPPED.values():
        if not saved.algorithm_class or _is_named(kind, saved.algorithm_class):
            algorithm = with_options(kind, saved.options)
            if _is_named(algorithm.model, saved.model_class):
                return algorithm
    wanted = f"an Algorithm whose model is {short_name(saved.model_class)}"
    if saved.algorithm_class and not (given and _is_named(given, saved.algorithm_class)):
        wanted = short_name(saved.algorithm_class)
    cause = f"{given.__name__} does not make that" if given else "glamor.load imports no code"
    origin = f" of {saved.algorithm_class}" if saved.algorithm_class else ""
    raise BadInput(
        f"this run trained the model {saved.model_class}{origin}, and {cause}; pass algo={wanted}"
    )


def _is_named(kind: type, name: str) -> bool:
    """Whether `kind` is the class saved as `name`. A user's may have moved to another module."""
    own = class_name(kind)
    return (is_plugin(own), short_name(own)) == (is_plugin(name), short_name(name))

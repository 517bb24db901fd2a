"""What each baseline changes in a preset. Its task, step budget and evaluators stay as they are."""

from glamor.experiments.config import Algo, Config
from glamor.experiments.overrides import Table, with_dotted

_ONE_STEP: Table = {
    "collection.policy": "closed",
    "collection.planner.temperature": 0,
    "evaluation.planner.temperature": 0,
}
_EVERYWHERE: dict[Algo, Table] = {
    "glamor": {},
    "gcsl": _ONE_STEP | {"buffer.lengths.zero_share": 0},
    "dqn-her": _ONE_STEP
    | {"buffer.max_gigabytes": 4, "optimiser.max_gradient_norm": 10, "sb3.gamma": 0.95},
    "ppo": _ONE_STEP
    | {
        "collection.planner.temperature": 1,
        "collection.epsilon.start": 0,
        "collection.epsilon.end": 0,
        "buffer.capacity": 25_000,
        "loop.min_step_learn": 1,
        "loop.replay_ratio": 4,
        "optimiser.learning_rate": 3e-4,
        "optimiser.max_gradient_norm": 0.5,
        "sb3.gamma": 0.95,
    },
}
_TWO_LAYERS: Table = {"model.encoder": "none", "model.mixer_hidden": 128, "model.context": 128}
_TUNED: dict[tuple[str, Algo], Table] = {
    ("gridworld", "gcsl"): _TWO_LAYERS,
    ("gridworld", "ppo"): _TWO_LAYERS
    | {"loop.replay_ratio": 10, "optimiser.learning_rate": 2e-3, "sb3.gamma": 0.9},
    ("gridworld", "dqn-her"): _TWO_LAYERS
    | {
        "collection.epsilon.start": 0.3,
        "collection.epsilon.end": 0.3,
        "loop.replay_ratio": 64,
        "loop.min_step_learn": 500,
        "optimiser.learning_rate": 2e-3,
        "sb3.gamma": 0.9,
    },
}


def for_algo(preset: Config, algo: Algo) -> Config:
    changes = _EVERYWHERE[algo] | _TUNED.get((preset.preset, algo), {})
    return with_dotted(preset, {"algo": algo, **changes})

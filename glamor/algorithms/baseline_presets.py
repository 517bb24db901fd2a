"""What each baseline changes in a preset. Its task, step budget and evaluators stay as they are."""

from glamor.config.overrides import Table, with_dotted
from glamor.config.schema import Algo, Config

_ONE_STEP: Table = {
    "collection.policy": "closed",
    "collection.planner.temperature": 1,
    "evaluation.planner.temperature": 0,
}
_EVERYWHERE: dict[Algo, Table] = {
    "glamor": {},
    # Collecting greedily, it soon imitates its own habits.
    "gcsl": _ONE_STEP | {"buffer.lengths.zero_share": 0},
    "dqn-her": {
        **_ONE_STEP,
        "collection.planner.temperature": 0,
        "collection.epsilon.end": 0.5,
        "exploration.goals": "off",
        "buffer.max_gigabytes": 4,
        "loop.batch_size": 128,
        "loop.replay_ratio": 8,
        "optimiser.learning_rate": 1e-3,
        "optimiser.max_gradient_norm": 10,
        "sb3.target_every": 25,
    },
    "ppo": {
        **_ONE_STEP,
        "collection.epsilon.start": 0,
        "collection.epsilon.end": 0,
        "exploration.goals": "off",
        "buffer.capacity": 25_000,
        "loop.min_step_learn": 1,
        "loop.replay_ratio": 4,
        "optimiser.learning_rate": 3e-4,
        "optimiser.max_gradient_norm": 0.5,
    },
}
_TUNED: dict[tuple[str, Algo], Table] = {
    ("gridworld", "dqn-her"): {
        "collection.epsilon.end": 0.3,
        "loop.replay_ratio": 16,
        "optimiser.learning_rate": 5e-3,
        "sb3.target_every": 5,
        "sb3.gamma": 0.9,
    },
    ("gridworld", "ppo"): {
        "model.encoder": "none",
        "model.relative": False,
        "model.mixer_hidden": 128,
        "model.context": 128,
        "loop.replay_ratio": 10,
        "optimiser.learning_rate": 2e-3,
        "sb3.gamma": 0.9,
    },
    ("maze", "dqn-her"): {
        "collection.episodes_per_round": 32,
        "optimiser.learning_rate": 2e-3,
        "optimiser.rate_share.from_step": 20_000,
        "optimiser.rate_share.to_step": 100_000,
        "optimiser.rate_share.end": 0.05,
        "sb3.gamma": 0.9,
    },
    ("maze", "ppo"): {"collection.episodes_per_round": 32},
    ("atari", "gcsl"): {
        "buffer.lengths.geometric_share": 0.7,
        "buffer.lengths.geometric_mean": 2.5,
        "collection.epsilon.end": 0,
        "evaluation.planner.temperature": 0.3,
    },
}


def for_algo(preset: Config, algo: Algo) -> Config:
    changes = _EVERYWHERE[algo] | _TUNED.get((preset.preset, algo), {})
    return with_dotted(preset, {"algo": algo, **changes})

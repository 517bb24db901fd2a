"""Which features combine. What a run could not do is refused here, before anything is written."""

from collections.abc import Collection

from glamor.algorithms.lookup import algorithm_of
from glamor.config.schema import Config
from glamor.data.buffer import FrameBuffer
from glamor.data.spaces import Spaces
from glamor.errors import BadInput
from glamor.evals.config import CustomConfig, TrialConfig
from glamor.interfaces import Buffer
from glamor.plugins import check_plugin, is_plugin, takes

RUN_PARTS = ("model", "buffer")  # a user's evaluator gets those that it names as arguments


def check_features(config: Config) -> None:
    check_plugins(config)
    algorithm, name = algorithm_of(config), config.algo
    is_meta, has_outcome = config.meta.method != "off", config.outcome.learn or config.is_privileged
    need_segments = {
        "--data": config.data.path,
        "exploration.goals": config.exploration.goals != "off",
        "memory": config.memory,
        "fine-tuning": config.parent.path,
        "meta-learning": is_meta,
    }
    if not algorithm.learns_from_segments and (on := [k for k, x in need_segments.items() if x]):
        raise BadInput(
            f"{on[0]} needs hindsight segments, which {name} does not use; train glamor or gcsl"
        )
    if has_outcome and not algorithm.plans_sequences:
        raise BadInput(f"the outcome model judges plans, and {name} makes none")
    if config.data.online_from and not (config.data.path and config.has_env):
        raise BadInput(
            "data.online_from needs both a dataset and an environment; give --data and --env.id"
        )
    if is_meta and (config.data.path or config.parent.path):
        raise BadInput("meta-learning trains from its own play, without a dataset or a parent")
    if is_meta and has_outcome:
        raise BadInput(
            "the outcome model describes one environment, and meta-learning has many; "
            "switch it on when you fine-tune"
        )
    if is_meta and config.meta.inner_steps < config.loop.min_step_learn:
        raise BadInput(
            f"a task would make no update: meta.inner_steps is {config.meta.inner_steps:,} "
            f"and loop.min_step_learn {config.loop.min_step_learn:,}"
        )
    algorithm.check(config)


def takes_continuous_actions(config: Config) -> bool:
    """Whether a new run keeps a Box's real actions. Some features need choices to enumerate."""
    searches = config.collection.planner.search, config.evaluation.planner.search
    wants_bins = getattr(config.env, "bins", True) or config.outcome.learn or "beam" in searches
    return algorithm_of(config).continuous_actions and not wants_bins


def check_open_loop(config: Config, spaces: Spaces, policies: Collection[str]) -> None:
    if "open" in policies and spaces.is_continuous and 0 < config.model.chunk < spaces.horizon:
        raise BadInput(
            f"an open loop needs whole plans, and model.chunk is {config.model.chunk}; "
            "use the closed policy, or train with --model.chunk 0"
        )


def check_actions(config: Config, spaces: Spaces) -> None:
    trials = (x.policy for x in config.evaluators.values() if isinstance(x, TrialConfig))
    check_open_loop(config, spaces, {config.collection.policy, *trials})
    if not (spaces.is_continuous or algorithm_of(config).discrete_actions):
        raise BadInput(
            f"{config.algo} needs continuous actions (a Box of floats, with env.bins 0), "
            "and these are discrete; train dqn-her"
        )


def check_buffer(config: Config, buffer: Buffer) -> None:
    if config.outcome.learn and type(buffer) is not FrameBuffer:
        raise BadInput(f"the outcome model cannot learn from {config.algo}'s own buffer")
    if config.exploration.goals != "off" and not isinstance(buffer, FrameBuffer):
        raise BadInput(f"exploration.goals needs a FrameBuffer, and {config.algo} has another")


def check_labels(config: Config, has_labels: bool, whose: str) -> None:
    if algorithm_of(config).needs_labels and not has_labels:
        raise BadInput(
            f"{config.algo} is rewarded by labels, and there are none in {whose}; "
            "give labels, or train glamor or gcsl"
        )


def check_plugins(config: Config) -> None:
    """Import the user's policies and evaluators, and see that they take what they will be given."""
    policies = {"collection.policy": config.collection.policy}
    for name, each in config.evaluators.items():
        if isinstance(each, TrialConfig):
            policies[f"evaluators.{name}.policy" if name else "--policy"] = each.policy
        if isinstance(each, CustomConfig):
            key = f"evaluators.{name}.kind"
            wanted = dict.fromkeys(takes(each.kind, key, RUN_PARTS))
            check_plugin(each.kind, key, ("trial", "every"), wanted | each.options)
    for key, name in policies.items():
        if name == "open" and not algorithm_of(config).plans_sequences:
            raise BadInput(f"{key} is open, and {config.algo} plans one step ahead; use closed")
        if is_plugin(name):
            check_plugin(name, key, ("planner", "spaces"), {})

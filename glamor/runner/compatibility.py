"""Refusing what a run could not do, before anything is written. It needs no torch."""

from importlib.util import find_spec

from glamor.config.schema import REWARDED, Config
from glamor.errors import BadInput
from glamor.evals.config import CustomConfig, TrialConfig
from glamor.plugins import check_plugin, is_plugin
from glamor.runner.probe import Probe

NEEDS_LABELS = "{} is rewarded by labels, and {} none; give labels, or train glamor or gcsl"


def check_plugins(config: Config) -> None:
    """Import the user's policies and evaluators, and see that they take what they will be given."""
    policies = {"collection.policy": config.collection.policy}
    for name, each in config.evaluators.items():
        if isinstance(each, TrialConfig):
            policies[f"evaluators.{name}.policy" if name else "--policy"] = each.policy
        if isinstance(each, CustomConfig):
            check_plugin(each.kind, f"evaluators.{name}.kind", ("trial", "every"), each.options)
    for key, name in policies.items():
        if name == "open" and config.algo != "glamor":
            raise BadInput(f"{key} is open, and {config.algo} plans one step ahead; use closed")
        if is_plugin(name):
            check_plugin(name, key, ("planner", "spaces"), {})


def check_algorithm(config: Config, probe: Probe) -> None:
    if config.data.online_from and not (config.data.path and config.has_env):
        raise BadInput(
            "data.online_from needs both a log and an environment; give --data and --env.id"
        )
    if (config.outcome.learn or config.is_privileged) and config.algo != "glamor":
        raise BadInput(f"the outcome model judges plans, and {config.algo} makes none")
    if config.algo not in REWARDED:
        return
    if config.data.path or config.exploration.goals != "off" or config.memory:
        raise BadInput(
            f"{config.algo} takes no log, no exploration.goals and no memory; train glamor or gcsl"
        )
    if not find_spec("stable_baselines3"):
        raise BadInput(
            f"{config.algo} needs the `baselines` extra; "
            "run `pip install '.[baselines]'` in glamor's folder"
        )
    if not probe.scored:
        raise BadInput(NEEDS_LABELS.format(config.algo, f"{config.env.id} has"))
    collection = config.collection
    is_own = collection.planner.temperature == 1 and collection.policy == "closed"
    if config.algo == "ppo" and (collection.epsilon.start or collection.epsilon.end or not is_own):
        raise BadInput(
            "ppo learns only from its own policy; "
            "leave collection.epsilon, collection.policy and its planner's temperature as they are"
        )

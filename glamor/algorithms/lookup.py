"""Finding the algorithm that a config names, and giving a config another algorithm."""

import inspect
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from glamor.algorithms.algorithm import Algorithm
from glamor.algorithms.hindsight import GCSL, GLAMOR
from glamor.algorithms.sb3 import DQNHER, PPO, SACHER, TD3HER
from glamor.config.overrides import as_table, flatten, with_dotted
from glamor.config.presets import preset_behind
from glamor.config.schema import Config
from glamor.config.validation import validated
from glamor.errors import BadInput, unknown
from glamor.plugins import check_choice, load_plugin, name_of, short_name, wrap_user_errors

SHIPPED: dict[str, type[Algorithm]] = {
    "glamor": GLAMOR,
    "gcsl": GCSL,
    "dqn-her": DQNHER,
    "ppo": PPO,
    "sac-her": SACHER,
    "td3-her": TD3HER,
}


def algorithm_class(algo: str | type[Algorithm]) -> type[Algorithm]:
    """The class that a name stands for; a user's own is imported."""
    if isinstance(algo, str):
        check_choice("algo", algo, list(SHIPPED))
    kind = SHIPPED.get(algo) or load_plugin(algo, "algo") if isinstance(algo, str) else algo
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise BadInput(f"algo is {algo!r}; give a subclass of glamor.Algorithm or glamor.GLAMOR")
    if inspect.get_annotations(kind) and "__dataclass_fields__" not in vars(kind):
        raise BadInput(f"{kind.__name__} declares options; put @dataclass(frozen=True) above it")
    own = [each for each in kind.__mro__[:-1] if not each.__module__.startswith("glamor.")]
    members = {name for each in own for name in vars(each) if not name.startswith("_")}
    if members and members <= set(option_names(kind)):
        raise BadInput(f"nothing reads the options of {kind.__name__}; add `model = YourModel`")
    with wrap_user_errors(f"every option needs a default, but {kind.__name__}()"):
        kind()
    return kind


def algorithm_name(kind: type[Algorithm]) -> str:
    return next((name for name, each in SHIPPED.items() if each is kind), None) or name_of(kind)


def title_of(algo: str) -> str:
    """An algorithm's name in figures and tables."""
    return algo.upper().replace("-", "+") if algo in SHIPPED else short_name(algo)


def option_names(kind: type[Algorithm]) -> list[str]:
    return [field.name for field in fields(kind)]


def with_options(kind: type[Algorithm], options: Mapping[str, Any]) -> Algorithm:
    """An instance with these options, which are checked like any setting."""
    for name in options.keys() - option_names(kind):
        known = [f"options.{each}" for each in option_names(kind)]
        otherwise = "" if known else f"{algorithm_name(kind)} has no options"
        raise unknown("setting", f"options.{name}", known, otherwise)
    return validated(kind, options, "options.")


def algorithm_of(config: Config) -> Algorithm:
    return with_options(algorithm_class(config.algo), config.options)


def with_all_options(config: Config) -> Config:
    """`config` with every option typed and spelt out, so that a saved run knows what it used."""
    options = algorithm_of(config).saved_options()
    return with_dotted(replace(config, options={}), {"options": options})


def with_algorithm(config: Config, algo: str | type[Algorithm] | Algorithm) -> Config:
    """`config` with another algorithm, its options and its defaults, as `--algo` gives it.

    The defaults of the algorithm that `config` had are taken back first.
    """
    new = algo if isinstance(algo, Algorithm) else with_options(algorithm_class(algo), {})
    before, after = (each.defaults(config.preset) for each in (algorithm_of(config), new))
    values, plain = (dict(flatten(as_table(x))) for x in (config, preset_behind(config)))
    changes = {key: plain[key] for key, x in before.items() if values[key] == x and key in plain}
    changes |= {key: x for key, x in after.items() if before.get(key) != x or key in changes}
    changes |= {"algo": algorithm_name(type(new)), "options": new.saved_options()}
    return with_dotted(replace(config, options={}), changes)

"""Which folder each config of a sweep has, so that a widened sweep finds its runs again."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from glamor.config.identity import first_config, learning_settings, saved_config
from glamor.config.overrides import as_table, differences, flatten
from glamor.config.presets import preset_behind
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.runs.files import digest, safe_name
from glamor.runs.folder import FREE_TO_CHANGE, RunFolder

MAX_WORDS_LENGTH = 60  # of the settings in a name
_VAGUE = ("kind", "every", "start", "end", "seed", "train", "test")  # without their group
Key = TypeVar("Key")


def folders_for(configs: Sequence[Config], given: Collection[str], out: Path) -> list[Path]:
    """A folder for each config; a run that exists keeps its own. `given` are the flags' keys."""
    existing = _by_learning(_saved_configs(out))
    swept = _varied(configs)
    paths: dict[int, Path] = {}
    for learning, group in _by_learning(dict(enumerate(configs))).items():
        # Runs that differ only in free settings, such as steps, are told apart by those.
        apart = _varied(list(group.values()))
        names = {n: out / _name(config, given, swept, apart) for n, config in group.items()}
        for number, config in group.items():
            taken = {paths.get(other, names[other]) for other in group if other != number}
            runs = {path: saved for path, saved in existing[learning].items() if path not in taken}
            paths[number] = _earlier(config, runs, apart, given) or names[number]
    return [paths[number] for number in range(len(configs))]


def run_folders(out: Path) -> list[Path]:
    return [path for path in sorted(out.glob("*")) if RunFolder(path).holds_run()]


def _saved_configs(out: Path) -> dict[Path, Config]:
    configs = {}
    for path in run_folders(out):
        # A run with a damaged config.toml must still be found, and not be trained a second time.
        with suppress(BadInput):
            if first := first_config(folder := RunFolder.open(path)):
                configs[path] = first
            configs[path] = saved_config(folder)
    return configs


def _by_learning(configs: Mapping[Key, Config]) -> dict[str, dict[Key, Config]]:
    groups: dict[str, dict[Key, Config]] = defaultdict(dict)
    for key, config in configs.items():
        groups[digest(learning_settings(config))][key] = config
    return groups


def _varied(configs: Sequence[Config]) -> set[str]:
    return {key for each in configs[1:] for key in differences(configs[0], each)}


def _earlier(
    config: Config, runs: Mapping[Path, Config], apart: Collection[str], given: Collection[str]
) -> Path | None:
    """The existing run that `config` continues, among `runs` with the same learning settings."""
    for path, saved in runs.items():
        if differences(saved, config).keys().isdisjoint(apart or given):
            return path
    return next(iter(runs)) if len(runs) == 1 and not apart else None


def _name(config: Config, given: Collection[str], swept: set[str], apart: set[str]) -> str:
    """A folder name: what the flags change in the preset, and a hash that makes it unique."""
    values = dict(flatten(as_table(config)))
    changed = differences(preset_behind(config), config).keys() - {"seed"}
    learned = {key for key in changed if key.split(".")[0] not in FREE_TO_CHANGE}
    keys = (learned | apart | {"env.id"}) & {*given}
    if len(_words(keys, values)) > MAX_WORDS_LENGTH:
        keys &= swept
    free = {key: values.get(key) for key in apart}
    words = _words(keys, values)[:MAX_WORDS_LENGTH]
    return f"{config.preset}{words}-s{config.seed}-{digest([learning_settings(config), free])[:8]}"


def _words(keys: Collection[str], values: Mapping[str, Any]) -> str:
    text = ""
    for key in sorted(keys):
        value = "_".join(re.findall(r"[A-Za-z0-9][\w.+-]*", str(values.get(key)), re.ASCII))
        parts = key.split(".")
        is_vague = parts[-1] in _VAGUE or sum(x.endswith(f".{parts[-1]}") for x in keys) > 1
        name = ".".join(safe_name(part) for part in parts[-2 if is_vague else -1 :])
        text += f"-{value}" if key in ("algo", "env.id") else f"-{name}={value}"
    return text

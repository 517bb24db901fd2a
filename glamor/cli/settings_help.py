"""Settings as `--help` shows them: each with its value, its meaning and its legal values."""

import dataclasses
import json
import textwrap
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from glamor.algorithms.lookup import algorithm_of
from glamor.config.schema import COMMON, FILLED_IN, Config

_NOUNS = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Setting(NamedTuple):
    key: str
    value: Any
    description: str
    legal: str

    @property
    def flag(self) -> str:
        return f"--{self.key.replace('_', '-')}"

    @property
    def group(self) -> str:
        return self.key.split(".")[0]


def settings_of(config: Config, groups: Sequence[str] = ()) -> list[Setting]:
    """The settings that a user may give in `groups` (by default all), with the options."""
    found: list[Setting] = []
    for each in _fields(config, ""):
        is_options = each.group == "options"
        found += [] if is_options or each.key in FILLED_IN else [each]
        if each.key == "algo" and (not groups or "options" in groups):
            found += _fields(algorithm_of(config), "options.")
    return [each for each in found if not groups or each.group in groups]


def settings_help(config: Config, groups: Sequence[str], asked: str) -> str:
    """The group that was `asked` for, or all; by default the common settings and the groups."""
    settings = settings_of(config, groups)
    if asked == "all" or any(each.group == asked for each in settings):
        chosen = [each for each in settings if asked in ("all", each.group)]
        return "\n".join(["", "settings:", *map(_entry, chosen), ""])
    common = [each for each in settings if each.key in COMMON or each.group == "options"]
    names = {each.group for each in settings if "." in each.key} - {"options"}
    lines = [
        f"  {field.name:13}{field.metadata['description']}"
        for field in dataclasses.fields(Config)
        if field.name in names
    ]
    heading = "\nmore settings, shown by `--help GROUP` or `--help all`:"
    return "\n".join(["", "common settings:", *map(_entry, common), heading, *lines, ""])


def _entry(setting: Setting) -> str:
    value = setting.value
    shown = (
        ",".join(map(str, value)) if isinstance(value, tuple) else json.dumps(value, default=str)
    )
    text = f"{setting.description} [{setting.legal}]".strip()
    return f"  {setting.flag} {shown}\n{textwrap.indent(textwrap.fill(text, 88), ' ' * 8)}"


def _fields(group: Any, prefix: str, lead: str = "") -> Iterator[Setting]:
    hints = get_type_hints(type(group), include_extras=True)
    for field in dataclasses.fields(group):
        text = lead + field.metadata.get("description", "")
        hint, value = hints[field.name], getattr(group, field.name)
        yield from _expanded(prefix + field.name, value, text, hint, field.metadata)


def _expanded(
    key: str, value: Any, text: str, hint: Any, rules: Mapping[str, Any]
) -> Iterator[Setting]:
    if dataclasses.is_dataclass(value):
        # Schedules share their fields' descriptions, so theirs start with what is scheduled.
        yield from _fields(value, f"{key}.", f"{text} " * type(value).__name__.endswith("Schedule"))
    elif isinstance(value, dict):
        inner = (*get_args(_bare(hint)), Any)[:2][-1]
        for name, each in (value or {"NAME": ()}).items():
            yield from _expanded(f"{key}.{name}", each, text, inner, {})
    else:
        yield Setting(key, value, text, _kinds(key) or _legal(hint, rules))


def _kinds(key: str) -> str:
    """The legal values of `env.kind` or `evaluators.NAME.kind`; empty for any other key."""
    group = key.split(".")[0]
    is_users = ".kwargs." in key or ".options." in key
    if is_users or not key.endswith(".kind") or group not in ("env", "evaluators"):
        return ""
    hint = _bare(get_type_hints(Config, include_extras=True)[group])
    union = _bare(get_args(hint)[1] if group == "evaluators" else hint)
    classes = dict.fromkeys(map(_bare, get_args(union)))
    kinds = (get_args(get_type_hints(each)["kind"]) or ["module:Name"] for each in classes)
    return ", ".join(kind for each in kinds for kind in each)


def _legal(hint: Any, rules: Mapping[str, Any]) -> str:
    origin, parts = get_origin(hint := _bare(hint)), get_args(hint)
    if origin is Literal:
        return ", ".join(map(str, parts))
    if origin in (Union, types.UnionType):
        return ", or ".join(_legal(each, rules) for each in parts)
    if origin in (tuple, list):
        return f"a list with commas; each: {_legal(parts[0], {})}"
    bounds = [
        f"{x} {rules[rule]:,}" for rule, x in _BOUNDS.items() if rules.get(rule, 2**63) < 2**63
    ]
    return ", ".join([_NOUNS.get(hint, "any value"), *bounds])


def _bare(hint: Any) -> Any:
    return get_args(hint)[0] if get_origin(hint) is Annotated else hint

"""The configs that a sweep's command line stands for: the product of its settings' values."""

import argparse
import itertools
import math
import re
from collections.abc import Iterator

from glamor.cli.choosing import chosen_config
from glamor.config.overrides import as_table, flatten
from glamor.config.presets import PRESETS
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.runs.files import digest

MAX_RUNS = 1000
_LIMIT = f"and a sweep takes at most {MAX_RUNS:,}; split it into several with the same --out"


def grid_configs(args: argparse.Namespace) -> list[Config]:
    """Each once. Seeds vary slowest, so that a sweep that is cut short has tried everything."""
    # From all presets, since the grid may change the kind of environment.
    examples = {key: value for each in PRESETS.values() for key, value in flatten(as_table(each))}
    given = sorted({"preset": args.preset, **args.settings}.items(), key=lambda x: x[0] != "seed")
    axes = {key: _values(key, text, type(examples.get(key))) for key, text in given}
    if (count := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise BadInput(f"these settings make {count:,} runs, {_LIMIT}")
    configs: dict[str, Config] = {}
    for values in itertools.product(*axes.values()):
        cell = dict(zip(axes, values, strict=True))
        preset = cell.pop("preset")
        config = chosen_config(argparse.Namespace(preset=preset, config=args.config, settings=cell))
        configs.setdefault(digest(as_table(config)), config)
    return list(configs.values())


def _values(key: str, text: str | None, kind: type) -> list[str | None]:
    """Each as `glamor train` would take it."""
    if not text or (kind is list and not text.startswith("[")):
        return [text]
    values: list[str | None] = []
    for item in _split(key, text):
        if kind in (int, float) and (span := re.fullmatch(r"(\d+)-(\d+)", item)):
            values += _span(key, int(span[1]), int(span[2]))
        elif kind is str and item[0] in "'\"" and item[-1] == item[0]:
            values.append(item[1:-1])
        elif kind is list and not re.fullmatch(r"\[.*\]", item):
            raise BadInput(f"{key} is {text!r}; put each list in brackets, as in '[a,b],[c]'")
        else:
            values.append(item[1:-1] if kind is list and not {"'", '"'} & set(item) else item)
    return list(dict.fromkeys(values))


def _span(key: str, first: int, last: int) -> Iterator[str]:
    if last < first:
        raise BadInput(f"{key} is {first}-{last}; a range counts up, as in {last}-{first}")
    if last - first >= MAX_RUNS:
        raise BadInput(f"{key} {first}-{last} makes {last - first + 1:,} runs, {_LIMIT}")
    return map(str, range(first, last + 1))


def _split(key: str, text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    items, depth = [""], 0
    for token in re.findall(r"""(?<!\w)(?:"[^"]*"|'[^']*')|.""", text, re.DOTALL):
        depth += (token in ("[", "{", "(")) - (token in ("]", "}", ")"))
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    items = [item.strip() for item in items]
    if depth or not all(items):
        fault = "a bracket is unmatched" if depth else "a value is missing"
        raise BadInput(f"{key} is {text!r}, where {fault}; give values as a,b,c with no spaces")
    return items

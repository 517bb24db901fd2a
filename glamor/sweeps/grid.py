"""The configs that a sweep's command line stands for: the product of its settings' values."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from glamor.algorithms.lookup import algorithm_class, option_names
from glamor.config.overrides import as_table, flatten
from glamor.config.presets import PRESETS
from glamor.config.schema import Config
from glamor.errors import BadInput
from glamor.plugins import is_plugin
from glamor.runs.files import digest

T = TypeVar("T")
Cell = dict[str, str | None]  # the flags of one run, by dotted key
MAX_RUNS = 1000
_LIMIT = f"and a sweep takes at most {MAX_RUNS:,}; split it into several with the same --out"


def grid_configs(given: Cell, choose: Callable[[Cell], Config]) -> list[Config]:
    """A config for each combination of the `given` values, which `choose` makes from flags.

    Seeds vary slowest, so that a sweep that is cut short has tried everything.
    """
    # From all presets, since the grid may change the kind of environment.
    examples = {key: value for each in PRESETS.values() for key, value in flatten(as_table(each))}
    ordered = sorted(given.items(), key=lambda each: each[0] != "seed")
    axes = {key: listed_values(key, text, type(examples.get(key))) for key, text in ordered}
    if (count := math.prod(map(len, axes.values()))) > MAX_RUNS:
        raise BadInput(f"these settings make {count:,} runs, {_LIMIT}")
    configs = list(map(choose, _without_foreign_options(combinations(axes), choose)))
    _refuse_namesakes(configs)
    return list({digest(as_table(config)): config for config in configs}.values())


def combinations(axes: Mapping[str, Iterable[T]]) -> list[dict[str, T]]:
    """Every way to choose one value for each key. The last key varies fastest."""
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _refuse_namesakes(configs: Iterable[Config]) -> None:
    """Runs know an algorithm by its `module:Name`, so two files must not share that name."""
    files: dict[str, Path] = {}
    for config in configs:
        module = config.algo.partition(":")[0]
        file = Path(config.script).parent / f"{module}.py"
        is_own = config.script and is_plugin(config.algo) and file.is_file()
        if is_own and files.setdefault(module, file) != file:
            raise BadInput(
                f"{files[module]} and {file} are both the module {module}, so their runs "
                "could not be told apart; rename one"
            )


def _without_foreign_options(cells: list[Cell], choose: Callable[[Cell], Config]) -> list[Cell]:
    """Give each option only to the algorithms that have it. If none does, it is refused later."""
    if not any(key.startswith("options.") for key in cells[0]):
        return cells
    plain = ({k: x for k, x in cell.items() if not k.startswith("options.")} for cell in cells)
    declared = [option_names(algorithm_class(choose(cell).algo)) for cell in plain]
    anywhere = set().union(*declared)

    def is_foreign(key: str, own: Collection[str]) -> bool:
        group, name, *_ = *key.split("."), ""
        return group == "options" and name in anywhere and name not in own

    pairs = zip(cells, declared, strict=True)
    return [{key: x for key, x in cell.items() if not is_foreign(key, own)} for cell, own in pairs]


def listed_values(key: str, text: str | None, kind: type = object) -> list[str | None]:
    """The values that a flag's text lists, each as `glamor train` would take it."""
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
    """Split at the commas outside brackets and quotes."""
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

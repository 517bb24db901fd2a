"""Check and describe a dataset, or export it or a run's buffer as a Minari dataset."""

import argparse
import json
import statistics
from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glamor.cli.parser import Parser
from glamor.config.overrides import with_flags
from glamor.config.presets import PRESETS
from glamor.envs.config import GymConfig
from glamor.errors import BadInput
from glamor.stopping import interruptible

if TYPE_CHECKING:
    from glamor.datasets.reading import DatasetReader

ACTIONS_SHOWN = 20
LACKS = {
    "labels": "labels, which coverage and causes of failure need",
    "rewards": "rewards",
    "probabilities": "the behaviour policy's probabilities",
    "endings": "how episodes ended, so none counts as terminated; add an array timeouts",
}


def add_arguments(parser: Parser) -> None:
    add = parser.add_argument
    add("path", type=Path, help="an .npz or HDF5 file, a Minari dataset or its id, or a run")
    add(
        "--export",
        type=Path,
        metavar="DIR",
        help="export the data as a Minari dataset, to a new folder NAME-v0",
    )
    add("--json", action="store_true", help="print one JSON object")
    parser.take_settings(lambda _: PRESETS["gym"], ("env",))


def run(args: argparse.Namespace) -> None:
    from glamor.datasets.minari_format import write_minari
    from glamor.datasets.opening import open_dataset
    from glamor.datasets.reading import DatasetReader
    from glamor.jobs.hardware import free_memory
    from glamor.runner.offline import spaces_of_dataset

    if args.export and args.export.exists():
        raise BadInput(f"--export is {args.export}; name a folder that does not exist yet")
    config = with_flags(PRESETS["gym"], args.settings)
    if not isinstance(config.env, GymConfig) or config.env.id:
        raise BadInput("`glamor data` takes no environment; leave env.kind and env.id out")
    with interruptible():
        dataset = open_dataset(args.path, free_memory())
        spaces = spaces_of_dataset(config.env, dataset)
        if not dataset.spaces:
            spaces = spaces.with_continuous_actions(not config.env.bins)
        reader = DatasetReader(dataset, spaces)
        if args.export:
            write_minari(args.export, reader)
        else:
            deque(reader.episodes(), maxlen=0)
    facts = _facts(reader)
    print(json.dumps(facts) if args.json else _table(facts))
    if args.export and not args.json:
        print(f"{'exported':14}{args.export}")


def _facts(reader: "DatasetReader") -> dict[str, Any]:
    dataset, spaces = reader.dataset, reader.spaces
    lengths = [each for each in dataset.lengths if each]
    return {
        "kind": dataset.kind,
        "episodes": len(lengths),
        "terminated": reader.terminated,
        "steps": sum(lengths),
        "lengths": {"min": min(lengths), "median": statistics.median(lengths), "max": max(lengths)},
        "frame_shape": spaces.frame_shape,
        "frame_dtype": spaces.frame_dtype,
        "frame_bytes": spaces.frame_bytes,
        "parts": {part.name: part.shape for part in spaces.parts if part.path},
        "continuous": spaces.is_continuous,
        "actions": _actions(reader, sum(lengths)),
        "labels": list(reader.labels),
        "missing": [name for name in LACKS if name in reader.lacks],
        "remarks": reader.remarks(),
    }


def _actions(reader: "DatasetReader", steps: int) -> list[dict[str, Any]]:
    """How often each action is taken, or the statistics of each dimension of continuous ones."""
    import numpy as np

    if not reader.spaces.is_continuous:
        return [
            {"action": _short(np.asarray(reader.spaces.env_action(number)).tolist()), "count": n}
            for number, n in enumerate(reader.actions.counts.tolist())
        ]
    mean, squares, _ = reader.actions.sums / steps
    columns = np.array([*reader.actions.range, mean, np.sqrt(np.maximum(squares - mean**2, 0))])
    return [dict(zip(("min", "max", "mean", "std"), x, strict=True)) for x in columns.T.tolist()]


def _action_lines(facts: dict[str, Any]) -> list[str]:
    if facts["continuous"]:
        line = "{}: {min:.3g} to {max:.3g}, mean {mean:.3g}, standard deviation {std:.3g}"
        return ["continuous", *(line.format(n, **x) for n, x in enumerate(facts["actions"]))]
    actions = sorted(facts["actions"], key=lambda each: -each["count"])
    shares = [f"{each['count'] / facts['steps']:6.1%}  {each['action']}" for each in actions]
    if (hidden := len(shares) - ACTIONS_SHOWN) > 0:
        shares[ACTIONS_SHOWN - 1 : -1] = [f"and {hidden:,} more, down to"]
    return shares


def _table(facts: dict[str, Any]) -> str:
    rows = {
        "kind": [facts["kind"]],
        "episodes": ["{episodes:,}, of which {terminated:,} terminated".format(**facts)],
        "steps": [f"{facts['steps']:,}"],
        "lengths": ["{min:,} to {max:,}, median {median:,g}".format(**facts["lengths"])],
        "frames": ["{frame_shape} {frame_dtype}, {frame_bytes:,} bytes each".format(**facts)],
        "parts": [f"{name} {shape}" for name, shape in facts["parts"].items()],
        "actions": _action_lines(facts),
        "labels": [", ".join(facts["labels"])] if facts["labels"] else [],
        "missing": [LACKS[name] for name in facts["missing"]],
        "note": facts["remarks"],
    }
    return "\n".join(
        f"{'' if number else name:14}{line}"
        for name, lines in rows.items()
        for number, line in enumerate(lines)
    )


def _short(action: Any) -> Any:
    if isinstance(action, list):
        return list(map(_short, action))
    return float(f"{action:.4g}") if isinstance(action, float) else action

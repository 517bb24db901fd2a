"""Checking that observations and actions still mean what they meant when an agent was trained."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from glamor.data.action_map import ActionMap
from glamor.data.preprocessing import Part
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array
from glamor.errors import BadInput

FIELDS = ("frame_shape", "frame_dtype", "stack", "hold", "horizon")
# Bounds that were inferred from a dataset lie a little inside the environment's.
INFERRED_ACTION_ERROR = 0.02  # as a share of the range of actions
# The least overlap of two ranges of pixel values, as a share of their union, on the same scale.
DECLARED_OVERLAP, INFERRED_OVERLAP = 0.6, 0.05


@dataclass(frozen=True)
class Use:
    """A purpose for which stored spaces are reused: what may differ, and the refusal's text."""

    problem: str
    advice: str
    ignored: tuple[str, ...] = ()  # of FIELDS, "actions" and "action_names"
    exact: bool = False  # both come from the same environment, so no bound may have moved
    fewer_actions: bool = False  # the agent may know only some of the environment's actions


def same_run(env: str) -> Use:
    """Resuming or scoring a run in the environment that it trained in."""
    advice = "undo that, or train in another folder"
    return Use(f"{env} has changed since this run began", advice, exact=True)


def new_task(name: str) -> Use:
    """Fine-tuning or meta-learning, where the dynamics, and so the actions' names, may change."""
    advice = "change only the dynamics, the looks or the goals"
    problem = f"{name} needs the same observations and actions"
    return Use(problem, advice, ("horizon", "action_names"))


def matched(old: Spaces, new: Spaces, use: Use) -> Spaces:
    """`new`, with the observation's parts in `old`'s order. Refuses any change of meaning.

    Parts are read by name, so a Dict whose order changed gives the frames that it gave before.
    """
    if difference := next(_differences(old, new, use), ""):
        raise BadInput(f"{use.problem}: {difference}; {use.advice}")
    if not (recipe := new.preprocessing):
        return new
    now = {part.path: part for part in new.parts}
    parts, images = tuple(now[part.path] for part in old.parts), len(recipe.images)
    recipe = replace(recipe, images=parts[:images], vectors=parts[images:])
    packed = recipe.packed and old.recipe.packed  # an older run's pixels keep their fractions
    return replace(new, preprocessing=replace(recipe, packed=packed))


def check_goal_parts(earlier: Spaces, spaces: Spaces) -> None:
    """Refuse goals that are about other parts of an observation than an agent has learned."""
    if earlier.goal_parts != spaces.goal_parts:
        was, now = (",".join(x.goal_parts) or "a whole observation" for x in (earlier, spaces))
        raise BadInput(
            f"the agent learned goals that are {was}, and these are {now}; "
            "goals.parts must be the same in training"
        )


def with_actions_of(agent: Spaces, env: Spaces) -> Spaces:
    """`env` with the agent's numbered actions, in the shape and type that the environment takes."""
    own, offered = agent.actions, env.actions
    actions = replace(own, shape=offered.shape, dtype=offered.dtype)
    if actions == offered:
        return env
    limits = zip(own.values, offered.values, strict=True)
    values = tuple(tuple(np.clip(x, each[0], each[-1]).tolist()) for x, each in limits)
    actions = replace(actions, values=values)  # a bound may be off by a rounding error
    return replace(env, n_actions=own.count, action_map=actions, action_names=agent.action_names)


def reordered(frames: Array, old: Spaces, new: Spaces) -> Array:
    """Frames [N, ...] that were made by `old`'s recipe, with their parts in `new`'s order."""
    if not (old.preprocessing and new.preprocessing) or old.parts == new.parts:
        return frames
    was, now = old.preprocessing.positions(), new.preprocessing.positions()
    source = np.zeros(frames[0].size, np.int64)
    for path, positions in now.items():
        source[positions] = was[path]
    return frames.reshape(len(frames), -1)[:, source].reshape(frames.shape)


def goal_frames(frames: Array, saved_spaces: Any, spaces: Spaces | None, path: Path) -> Array:
    """A goal file's frames as `spaces` would make them. Older files have no `saved_spaces`."""
    if not (saved_spaces and spaces):
        return frames
    old = TypeAdapter(Spaces).validate_python(saved_spaces)
    advice = "give goals from the same environment and settings"
    ignored = ("stack", "hold", "horizon", "actions")
    matched(old, spaces, Use(f"the goals in {path} do not fit", advice, ignored))
    return reordered(frames, old, spaces)


def _differences(old: Spaces, new: Spaces, use: Use) -> Iterator[str]:
    """Differences in words. Each check relies on those before it, so only the first is valid."""
    is_declared = old.declared and new.declared
    was, now = ({part.path: part for part in each.parts} for each in (old, new))
    if old.is_rendered != new.is_rendered:
        sources = ("the environment's own", "rendered pictures")
        yield _were("observations", sources[old.is_rendered], sources[new.is_rendered])
    if was.keys() != now.keys():
        yield _were("the observation's parts", _names(old), _names(new))
    for name in FIELDS:
        if name not in use.ignored and getattr(old, name) != getattr(new, name):
            words = "the action repeat (env.hold)" if name == "hold" else name
            yield f"{words} was {getattr(old, name)} and is now {getattr(new, name)}"
    # Bytes in a dataset say nothing of their range.
    overlap = DECLARED_OVERLAP if is_declared else INFERRED_OVERLAP * (old.frame_dtype != "uint8")
    for path, part in was.items():
        yield from _part_differences(part, now[path], overlap)
    if "actions" in use.ignored:
        return
    yield from _action_differences(old.actions, new.actions, use, is_declared or use.exact)
    has_names = old.action_names and new.action_names and "action_names" not in use.ignored
    if has_names and old.action_names != new.action_names:
        yield _were("the actions' names", ", ".join(old.action_names), ", ".join(new.action_names))


def _part_differences(old: Part, new: Part, least_overlap: float) -> Iterator[str]:
    name = f"the observation's part {old.name!r}" if old.path else "the observation"
    if (old.shape, old.layout, old.one_hot) != (new.shape, new.layout, new.one_hot):
        yield f"{name} was {_described(old)} and is now {_described(new)}"
    if old.layout != "vector" and old.bounded and new.bounded:
        lows, highs = zip(old.value_range, new.value_range, strict=True)
        if max(min(highs) - max(lows), 0) < least_overlap * (max(highs) - min(lows)):
            yield _were(f"the values of {name}", _span(old.value_range), _span(new.value_range))


def _action_differences(old: ActionMap, new: ActionMap, use: Use, is_exact: bool) -> Iterator[str]:
    is_same_kind = (old.shape, old.is_float) == (new.shape, new.is_float)
    if len(old.values) != len(new.values) or (is_exact and not is_same_kind):
        yield _were("actions", *(f"{each.dtype} of shape {each.shape}" for each in (old, new)))
    if old.continuous != new.continuous:
        yield _were("actions", *("continuous" if x.continuous else "binned" for x in (old, new)))
    was, now = (each.table.reshape(each.count, -1).astype(np.float64) for each in (old, new))
    bounds = _were("actions", *(f"{each.min(0)} to {each.max(0)}" for each in (was, now)))
    rounding = 1e-6 * np.abs(now).max(0)
    if use.fewer_actions:
        margins = np.array([was.min(0) - now.min(0), now.max(0) - was.max(0)])
        is_rescaled = is_exact and new.is_float and (margins > rounding).any()
        if is_rescaled or (margins < -rounding).any():
            yield bounds
        if not new.is_float and (fractions := was[was % 1 != 0]).size:
            yield f"the agent has the action {fractions[0]:g}, and actions are now whole numbers"
        return
    if new.continuous:  # its table is only for random play
        was, now = np.array(old.bounds, np.float64), np.array(new.bounds, np.float64)
    elif old.count != new.count:
        yield f"n_actions was {old.count} and is now {new.count}"
    error = rounding if is_exact else np.maximum(rounding, INFERRED_ACTION_ERROR * np.ptp(now))
    if (np.abs(was - now) > error).any():
        yield bounds


def _were(what: str, old: str, new: str) -> str:
    return f"{what} were {old} and are now {new}"


def _names(spaces: Spaces) -> str:
    return ", ".join(repr(part.name) if part.path else "one array" for part in spaces.parts)


def _described(part: Part) -> str:
    if part.one_hot:
        ranges = (_span((first, first + count - 1)) for first, count in part.one_hot)
        return f"discrete ({', '.join(ranges)})"
    kind = "an array" if part.layout == "vector" else f"a {part.layout} image"
    return f"{kind} of shape {part.shape}"


def _span(values: tuple[float, float]) -> str:
    return f"{values[0]:g} to {values[1]:g}"

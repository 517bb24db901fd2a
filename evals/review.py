"""The report's review of an evaluation: each episode's last frame and cause, and video clips."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from glamor.data.labels import Comparison
from glamor.data.pictures import png_of
from glamor.data.progress import Progress
from glamor.data.results import Result, Review, Video
from glamor.data.trajectory import Array, Trajectory
from glamor.evals.causes import Diagnoser, cause_shares
from glamor.evals.drawing import PAPER, Views, enlarged_size
from glamor.evals.label_compare import scores_of
from glamor.evals.trial import Trial

STILL_SIDE, STILLS_ACROSS = 112, 16
CLIP_WIDTH, CLIP_GAP = 200, 8  # of each half of a clip, and between them
FILMED_SUCCESSES = 2  # at least, if there are any


class ReviewEval:
    """An evaluator that explains a trial's failures, and films its worst and a few successes."""

    def __init__(
        self,
        trial: Trial,
        every: int,
        diagnoser: Diagnoser,
        episodes: int = 12,
        action_names: Sequence[str] = (),
    ) -> None:
        self.trial = trial
        self.every = every
        self._diagnoser = diagnoser
        self._episodes = episodes
        self._action_names = action_names or list(map(str, range(trial.sampler.spaces.n_actions)))
        trial.film_endings()

    def evaluate(self, moment: Progress) -> dict[str, Result]:
        records, rollouts = self._diagnoser.records(self.trial, moment), self.trial.rollouts(moment)
        sheet = self._stills(records, rollouts)
        clips = Video.encode(self._clips(self._chosen(records), rollouts))
        return {
            **scores_of(self.trial, rollouts),
            **cause_shares(self.trial, records),
            self.trial.key("review"): Review(records, png_of(sheet), clips),
        }

    def _chosen(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        failures = [each for each in records if not each["achieved"]]
        successes = [each for each in records if each["achieved"]]
        room = self._episodes - min(FILMED_SUCCESSES, len(successes), self._episodes // 2)
        return [*failures[:room], *successes][: self._episodes]

    def _stills(self, records: list[dict[str, Any]], rollouts: list[Trajectory]) -> Image.Image:
        """One image of all distinct goals and last frames. Adds their boxes to `records`."""
        boxes: dict[bytes, tuple[Image.Image, list[int]]] = {}
        size = (0, 0)
        for each in records:
            rollout = rollouts[each["episode"]]
            views = Views(rollout, self.trial.sampler.spaces)
            for key, view in {
                "goal_box": views.goal(),
                "final_box": views.at(len(rollout)),
            }.items():
                if not boxes:
                    size = _still_size(view)
                if (content := view.tobytes()) not in boxes:
                    row, column = divmod(len(boxes), STILLS_ACROSS)
                    left, top = column * size[0], row * size[1]
                    still = ImageOps.pad(view, size, Image.Resampling.BOX, PAPER)
                    boxes[content] = still, [left, top, left + size[0], top + size[1]]
                each[key] = boxes[content][1]
        right, bottom = np.max([box[2:] for _, box in boxes.values()], axis=0).tolist()
        sheet = Image.new("RGB", (right, bottom), PAPER)
        for still, box in boxes.values():
            sheet.paste(still, (box[0], box[1]))
        return sheet

    def _clips(self, records: list[dict[str, Any]], rollouts: list[Trajectory]) -> Iterator[Array]:
        """A video frame for each step, with the goal beside it. Adds `clip` to `records`."""
        numbers = [each["episode"] for each in records]
        frames, size = 0, (0, 0)
        for each, replay in zip(records, self.trial.replay(numbers, rollouts), strict=True):
            rollout, views = rollouts[each["episode"]], Views(replay, self.trial.sampler.spaces)
            if frames == 0:
                width, height = enlarged_size(views.at(0), CLIP_WIDTH)
                size = width + width % 2, height + height % 2
            each["clip"] = {"frame": frames, **self._steps(rollout, views.steps())}
            page = Image.new("RGB", (2 * size[0] + CLIP_GAP, size[1]), PAPER)
            goal = ImageOps.pad(views.goal(), size, Image.Resampling.NEAREST, PAPER)
            page.paste(goal, (size[0] + CLIP_GAP, 0))
            for step in views.steps():
                page.paste(ImageOps.pad(views.at(step), size, Image.Resampling.NEAREST, PAPER))
                frames += 1
                yield np.asarray(page)

    def _steps(self, rollout: Trajectory, steps: list[int]) -> dict[str, Any]:
        """Each filmed step's remaining plan, and each scored label's value and error."""
        plans = (rollout.remaining_plan(step).tolist() for step in steps)
        names, tolerances = self._action_names, self.trial.tolerances
        result = Comparison(rollout, tolerances) if tolerances else None
        errors, inside = (result.errors, result.inside) if result else ({}, {})
        labels = {name: rollout.labels.get(name, errors[name]) for name in errors}
        return {
            "steps": steps,
            "plans": [[_action_name(action, names) for action in plan] for plan in plans],
            "labels": {name: _listed(values[steps]) for name, values in labels.items()},
            "errors": {name: _listed(values[steps]) for name, values in errors.items()},
            "inside": {name: values[steps].tolist() for name, values in inside.items()},
        }


def _action_name(action: int | list[float], names: Sequence[str]) -> str:
    return names[action] if isinstance(action, int) else ",".join(f"{x:.2g}" for x in action)


def _still_size(view: Image.Image) -> tuple[int, int]:
    """A thumbnail's size: small pictures are enlarged by a whole factor, and large ones shrunk."""
    factor = STILL_SIDE // max(view.size) or STILL_SIDE / max(view.size)
    return max(1, round(view.width * factor)), max(1, round(view.height * factor))


def _listed(values: Array) -> list[float | None]:
    return [value if np.isfinite(value) else None for value in values.tolist()]

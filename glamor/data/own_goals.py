"""How an environment sets its own goals and tests success: as Gymnasium-Robotics or OGBench do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

RULES = {"last": "at the last step", "first": "at any step"}


@dataclass(frozen=True)
class OwnGoals:
    """Where an environment puts its goal and its verdict, and when that verdict counts."""

    source: Literal["desired_goal", "goal"]  # a key of the observation, or of a reset's info
    test: str  # the key of a step's info that says whether the goal is reached
    rule: Literal["last", "first"]  # success is being there at the last step, or a first hit
    tasks: int = 0  # that `reset(options={"task_id": ...})` chooses from, counting from 1
    labels: tuple[tuple[str, str], ...] = ()  # default labels: each name, and its part of a frame

    def __str__(self) -> str:
        place = "info" if self.source == "goal" else "observation"
        tasks = f" in {self.tasks} tasks" if self.tasks else ""
        return f'{place}["{self.source}"]{tasks}, reached if info["{self.test}"] {RULES[self.rule]}'

    def options(self, task: int, picture: bool) -> dict[str, Any] | None:
        """The options of a reset that chooses a task, unless that is 0, and renders its goal."""
        options: dict[str, Any] = {"task_id": task} if task else {}
        return options | ({"render_goal": True} if picture and self.tasks else {}) or None

    def goal(self, observation: Any, info: Mapping[str, Any]) -> Any:
        """The goal that a reset has set, as an observation."""
        if self.source == "goal":
            return info["goal"]
        return {**observation, "achieved_goal": observation["desired_goal"]}

"""What the closed loop would have done at each step of a log, as the estimates need it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glamor.data.labels import Gaps, Tolerances
from glamor.data.situation import Situations, view_of
from glamor.data.spaces import Spaces
from glamor.data.trajectory import Array, Goal, Trajectory
from glamor.interfaces import Planner
from glamor.outcomes.estimates import Steps
from glamor.outcomes.predictor import OutcomePredictor
from glamor.seeds import random_stream

BATCH = 256


@dataclass(frozen=True)
class SoftenedAgent:
    """It plans with a fixed seed and stops on an empty plan. A share ε of its actions is random."""

    planner: Planner
    spaces: Spaces
    epsilon: float
    predictor: OutcomePredictor | None = None

    def judge(self, situations: Situations, goals: Sequence[Goal] = ()) -> tuple[Array, Array]:
        """Its chance of each action [B, A], all 0 where it stops, and each one's predicted success.

        That is the success of the action followed by the rest of the plan, played whole.
        """
        plans, count = self.planner.plan(situations), self.spaces.n_actions
        chances, values = np.zeros((2, len(plans), count))
        for row, plan in zip(chances, plans, strict=True):
            row += self.epsilon / count * bool(len(plan))
            row[plan[:1]] += 1 - self.epsilon
        for action in range(count) if self.predictor else ():
            assert self.predictor is not None
            changed = [np.append(action, plan[1:]) for plan in plans]
            values[:, action] = self.predictor.chances(situations, changed, goals)
        return chances, values


def logged_steps(
    agent: SoftenedAgent,
    episodes: Sequence[tuple[Trajectory, Goal]],
    tolerances: Tolerances,
    horizon: int,
) -> Steps:
    """Stopping is a last step, which needs no action of the log's and pays the success."""
    shape = (len(episodes), horizon + 1)
    steps = Steps(np.ones(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape))
    going = list(range(len(episodes)))
    for step in range(horizon + 1):
        asked = [n for n in going if step < min(len(episodes[n][0]), horizon)]
        answers = dict(
            zip(asked, _judged(agent, [episodes[n] for n in asked], step, horizon), strict=True)
        )
        for n in going:
            episode, goal = episodes[n]
            if n in answers and answers[n][0].any():
                (chances, values), action = answers[n], episode.actions[step]
                steps.ratios[n, step] = chances[action] / episode.probabilities[step]
                steps.action_values[n, step] = values[action]
                steps.state_values[n, step] = chances @ values
            else:
                success = Gaps(episode.labels, goal.labels, tolerances).arrived[step]
                for each in (steps.rewards, steps.action_values, steps.state_values):
                    each[n, step] = success
        going = [n for n in asked if answers[n][0].any()]
    return steps


def _judged(
    agent: SoftenedAgent, episodes: Sequence[tuple[Trajectory, Goal]], step: int, horizon: int
) -> list[tuple[Array, Array]]:
    """Each different situation is planned once."""
    spaces = agent.spaces
    views = [view_of(x.frames[: step + 1], x.actions[:step], g.frame, spaces) for x, g in episodes]
    keys = [
        (id(goal), *(each.tobytes() for each in view))
        for view, (_, goal) in zip(views, episodes, strict=True)
    ]
    different = {key: number for number, key in enumerate(keys)}
    answers: list[tuple[Array, Array]] = []
    numbers = list(different.values())
    for first in range(0, len(numbers), BATCH):
        batch = numbers[first : first + BATCH]
        rngs = [random_stream(0, "agent") for _ in batch]
        situations = Situations.of([views[n] for n in batch], horizon - step, rngs)
        answers += zip(*agent.judge(situations, [episodes[n][1] for n in batch]), strict=True)
    by_key = dict(zip(different, answers, strict=True))
    return [by_key[key] for key in keys]

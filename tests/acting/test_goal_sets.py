import numpy as np
import pytest

from glamor import diverse_goals, measure_tolerances, terminal_goals
from glamor.acting.goal_sets import spread_out
from glamor.envs.grid import AGENT, CELL_PIXELS, GridWorld
from glamor.envs.grid_layouts import LAYOUTS
from tests.faulty_worlds import Counter
from tests.worlds import sampler_for


def labels_of(goals, name):
    return [goal.labels[name] for goal in goals]


def test_a_terminal_goal_is_the_observation_after_the_last_action():
    goals = terminal_goals(sampler_for(Counter, 7), 20, 0, "test")
    assert [goal.frame.tolist() for goal in goals] == [[7, x] for x in labels_of(goals, "code")]


@pytest.mark.parametrize("dies_at", [1, 4, 7])
def test_generation_ends_when_episodes_are_always_short_and_never_gives_a_death(dies_at):
    sampler = sampler_for(lambda: Counter(dies_at), 7)
    goals = diverse_goals(sampler, 60, 0, "test", ["code"], pictures=True)
    assert len(goals) == 60
    assert set(labels_of(goals, "step")) == set(range(dies_at))


def test_rollouts_that_last_are_preferred():
    class DiesHalfTheTime(Counter):
        def reset(self, **options):
            result = super().reset(**options)
            self.dies_at = self.np_random.choice([2, 99])
            return result

    goals = terminal_goals(sampler_for(DiesHalfTheTime, 7), 40, 0, "test")
    assert labels_of(goals, "step") == [7] * 40


def test_only_kept_goals_are_rendered_and_each_picture_is_of_its_goal():
    renders = []

    class Counted(GridWorld):
        def render(self):
            renders.append(self)
            return super().render()

    sampler = sampler_for(lambda: Counted(LAYOUTS["open"], slip=0.3), 10, trusted=True)
    goals = diverse_goals(sampler, 15, 0, "test", ["x", "y"], pictures=True)
    unfilmed = diverse_goals(sampler, 15, 0, "test", ["x", "y"])
    assert len(renders) == 15
    assert [goal.labels for goal in goals] == [goal.labels for goal in unfilmed]
    for goal in goals:
        x, y = (CELL_PIXELS * goal.frame).astype(int)
        assert tuple(goal.picture[y, x]) == AGENT


def test_spreading_swaps_a_crowded_member_for_a_lonely_candidate_only():
    rng = np.random.default_rng(0)
    assert 2 in spread_out(np.array([[0.0], [0.1], [5.0]]), 2, rng)
    assert spread_out(np.array([[0.0], [5.0], [2.0], [3.0]]), 2, rng) == [0, 1]


def test_diverse_goals_cover_more_cells_than_terminal_ones():
    sampler = sampler_for(lambda: GridWorld(LAYOUTS["maze"]), 30)
    terminal = terminal_goals(sampler, 40, 0, "test")
    diverse = diverse_goals(sampler, 40, 0, "test", ["x", "y"])
    assert len({tuple(g.frame) for g in diverse}) > len({tuple(g.frame) for g in terminal})


def test_tolerances_come_from_rollouts_of_every_length():
    assert measure_tolerances(sampler_for(Counter, 21), 0)["step"] == 2

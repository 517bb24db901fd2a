from dataclasses import dataclass

import numpy as np
import psutil
import pytest

from glamor import (
    BufferConfig,
    Chunk,
    ClosedLoopPolicy,
    Episode,
    EpsilonGreedyPolicy,
    FrameBuffer,
    IdlePolicy,
    OpenLoopPolicy,
    RandomPolicy,
)
from glamor.errors import RunFailed
from tests.faulty_worlds import Counter, Dies, Raises
from tests.worlds import ShortCut, random_rollouts, sampler_for


@dataclass
class WalkTo:
    """Plans action 2 until the counter shows `step`, and keeps the states that it saw."""

    step: int

    def __post_init__(self):
        self.states = []

    def plan(self, situations):
        self.states += situations.states[..., 0].tolist()
        return [np.full(self.step - int(state[-1, 0]), 2) for state in situations.states]


def play(policy, horizon=10, count=1, **options):
    episodes = [Episode(0, "test", n) for n in range(count)]
    return list(sampler_for(Counter, horizon, **options).sample(policy, episodes))


def test_every_observation_is_kept_with_the_labels_of_its_own_instant():
    for each in play(RandomPolicy(3), count=3):
        assert each.frames[:, 0].tolist() == each.labels["step"].tolist() == list(range(11))
        codes = each.frames[:, 1]
        assert codes.tolist() == each.labels["code"].tolist()
        assert codes[1:].tolist() == ((codes[:-1] * 3 + each.actions + 1) % 9973).tolist()


@pytest.mark.parametrize(
    "options", [{"batch_size": 1}, {"batch_size": 5, "workers": 2, "trusted": True}]
)
def test_an_episode_depends_on_its_address_alone(options):
    expected = random_rollouts(sampler_for(Counter, 6), 12)
    with sampler_for(Counter, 6, **options) as sampler:
        got = sampler.sample(RandomPolicy(3), [Episode(0, "test", n) for n in reversed(range(12))])
        assert [each.frames.tolist() for each in got][::-1] == [e.frames.tolist() for e in expected]


def test_neighbouring_seeds_and_streams_share_no_episode():
    episodes = [Episode(s, stream, n) for s in range(4) for stream in "ab" for n in range(4)]
    rollouts = sampler_for(Counter, 1).sample(IdlePolicy(), episodes)
    assert len({each.reset_seed for each in rollouts}) == len(episodes)


def test_termination_keeps_the_actions_that_were_never_played():
    [whole] = random_rollouts(sampler_for(Counter, 8), 1)
    [cut] = random_rollouts(sampler_for(lambda: Counter(dies_at=3), 8), 1)
    assert (len(cut), cut.terminated, whole.terminated) == (3, True, False)
    assert [*cut.actions, *cut.unplayed] == whole.actions.tolist()


def test_the_open_loop_plans_once_and_the_horizon_cuts_it():
    planner = WalkTo(7)
    assert len(play(OpenLoopPolicy(planner), horizon=5)[0]) == 5
    assert planner.states == [[0]]


def test_the_closed_loop_replans_on_stacked_frames_and_stops_on_an_empty_plan():
    planner = WalkTo(5)
    [rollout] = play(ClosedLoopPolicy(planner, replan_every=2), stack=3)
    assert planner.states == [[0, 0, 0], [0, 1, 2], [2, 3, 4], [3, 4, 5]]
    assert [len(rollout.remaining_plan(step)) for step in range(6)] == [5, 4, 3, 2, 1, 0]


def test_the_idle_policy_stops_at_step_zero():
    assert play(IdlePolicy())[0].frames.shape == (1, 2)


@pytest.mark.parametrize("inner", [OpenLoopPolicy, ClosedLoopPolicy])
@pytest.mark.parametrize("epsilon", [0, 0.3, 1])
def test_epsilon_disturbs_its_share_of_a_plan_and_all_that_follows(inner, epsilon):
    policy = EpsilonGreedyPolicy(inner(WalkTo(5)), 3, epsilon)
    is_two = np.array([each.actions for each in play(policy, count=500)]) == 2
    assert is_two[:, :5].mean() == pytest.approx(1 - epsilon * 2 / 3, abs=0.03)
    assert is_two[:, 5:].mean() == pytest.approx(1 / 3, abs=0.03)


@pytest.mark.parametrize(
    ("env", "workers", "cause"),
    [(Raises, 0, "KeyError.*no such joint"), (Raises, 2, "no such joint"), (Dies, 2, "code -9")],
)
def test_a_fault_in_an_environment_names_its_cause_and_leaves_no_worker(env, workers, cause):
    before = psutil.Process().children()
    with pytest.raises(RunFailed, match=cause):
        random_rollouts(sampler_for(env, 4, workers=workers, trusted=workers > 0), 4)
    assert psutil.Process().children() == before


@pytest.mark.parametrize("ask_again_after", [None, 1])
def test_an_actions_recorded_chance_is_how_often_it_is_played(ask_again_after):
    class TwoZeros:
        def act(self, situations):
            return [Chunk([0, 0], ask_again_after) for _ in situations.rngs]

    episodes = [Episode(0, "test", n) for n in range(2000)]
    policy = EpsilonGreedyPolicy(TwoZeros(), 3, epsilon=0.3)
    played = list(sampler_for(Counter, 3).sample(policy, episodes))
    actions, chances = (
        np.array([getattr(x, k) for x in played]) for k in ("actions", "probabilities")
    )
    for step in range(3):
        shares = np.bincount(actions[:, step]) / 2000
        np.testing.assert_allclose(chances[:, step], shares[actions[:, step]], atol=0.03)


def test_a_closed_loop_that_dies_keeps_its_plan_and_then_random_actions_to_the_horizon():
    episodes = [Episode(0, "test", n) for n in range(300)]
    sampler = sampler_for(lambda: Counter(dies_at=3), 10)
    unplayed = np.array([x.unplayed for x in sampler.sample(ClosedLoopPolicy(WalkTo(5)), episodes)])
    assert unplayed.shape == (300, 7)
    assert (unplayed[:, :2] == 2).all()
    assert np.bincount(unplayed[:, 2:].ravel()) / 1500 == pytest.approx([1 / 3] * 3, abs=0.04)
    [stops] = sampler.sample(OpenLoopPolicy(WalkTo(5)), episodes[:1])
    assert stops.unplayed.tolist() == [2, 2]


def test_dying_has_its_cost_in_closed_loop_data():
    class Gambler:
        def plan(self, situations):
            return [np.zeros(1, int) for _ in situations.rngs]

    sampler = sampler_for(ShortCut, 2)
    buffer = FrameBuffer(sampler.spaces, BufferConfig(2000))
    episodes = [Episode(0, "test", n) for n in range(500)]
    buffer.append(list(sampler.sample(ClosedLoopPolicy(Gambler()), episodes)))
    segments = buffer.segments(np.arange(len(buffer)), np.full(len(buffer), 2))
    from_start = segments.goals[(segments.lengths == 2)]
    # Two steps by the short cut get home 40% of the time, and not always, as survivors would say.
    assert from_start[:, ShortCut.HOME].mean() == pytest.approx(0.4, abs=0.06)

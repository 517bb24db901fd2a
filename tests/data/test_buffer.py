import itertools

import numpy as np
import pytest

import glamor
from glamor import BufferConfig, FrameBuffer, SegmentLengths, Spaces, Trajectory
from glamor.data.lengths import sample_lengths
from glamor.envs.grid import GridWorld
from glamor.envs.grid_layouts import LAYOUTS
from glamor.errors import BadInput
from tests.faulty_worlds import Counter
from tests.worlds import random_rollouts, sampler_for

HORIZON = 5


def unique_episodes(rng):
    """Endless episodes of any length, some terminated, in which no frame or action repeats."""
    numbers = itertools.count(1)
    while True:
        steps = int(rng.integers(1, HORIZON + 1))
        unplayed = int(rng.integers(HORIZON - steps + 1))
        yield Trajectory(
            frames=np.array([[next(numbers)] for _ in range(steps + 1)], np.float32),
            actions=np.array([next(numbers) for _ in range(steps)]),
            rewards=np.zeros(steps),
            labels={},
            terminated=unplayed > 0,
            unplayed=np.array([next(numbers) for _ in range(unplayed)], int),
        )


def listed_segments(episodes, stack):
    for episode in episodes:
        frames = episode.frames[:, 0].tolist()
        for start, length in itertools.product(range(len(episode)), range(HORIZON + 1)):
            actions = [*episode.actions, *episode.unplayed][start : start + length]
            state = ([frames[0]] * stack + frames[: start + 1])[-stack:]
            yield state, actions, frames[start : start + length + 1][-1]


@pytest.mark.parametrize("stack", [1, 4])
@pytest.mark.parametrize("capacity", [6, 7, 23])
def test_every_segment_matches_a_plain_list_at_every_head_position(stack, capacity):
    rng = np.random.default_rng(capacity)
    buffer = FrameBuffer(Spaces((1,), "float32", 9, HORIZON, stack), BufferConfig(capacity))
    source, held, heads, written = unique_episodes(rng), [], set(), 0
    for _ in range(200):
        fresh = list(itertools.islice(source, rng.integers(1, 4)))
        buffer.append(fresh)
        held += fresh
        while sum(len(each.frames) for each in held) > capacity:
            held.pop(0)
        written += sum(len(each.frames) for each in fresh)
        heads.add(written % capacity)

        assert len(buffer) == sum(map(len, held))
        starts, lengths = np.indices((len(buffer), HORIZON + 1)).reshape(2, -1)
        got = buffer.segments(starts, lengths)
        assert list(listed_segments(held, stack)) == [
            (state[:, 0].tolist(), actions[:length].tolist(), goal[0])
            for state, actions, length, goal in zip(
                got.states, got.actions, got.lengths, got.goals, strict=True
            )
        ]
    assert heads == set(range(capacity))


def test_replaying_a_segment_from_its_start_reaches_its_goal():
    sampler = sampler_for(lambda: GridWorld(LAYOUTS["open"]), horizon=10, stack=3)
    buffer = FrameBuffer(sampler.spaces, BufferConfig(capacity=300))
    buffer.append(random_rollouts(sampler, 41))
    got = buffer.sample(500, np.random.default_rng(0))
    assert set(got.lengths) == set(range(11))
    for state, actions, n, goal in zip(
        got.states, got.actions, got.lengths, got.goals, strict=True
    ):
        cells = np.full((7, 7), ".")
        cells[int(state[-1, 1]), int(state[-1, 0])] = "S"
        env = GridWorld("\n".join(map("".join, cells)))
        seen = [env.reset()[0], *(env.step(action)[0] for action in actions[:n])]
        assert seen[-1].tolist() == goal.tolist()


def test_frames_stay_bytes():
    sampler = sampler_for(lambda: GridWorld(LAYOUTS["open"], pixels=True), horizon=3)
    buffer = FrameBuffer(sampler.spaces, BufferConfig(20))
    buffer.append(random_rollouts(sampler, 2))
    got = buffer.sample(4, np.random.default_rng(0))
    assert got.states.dtype == got.goals.dtype == np.uint8


def test_a_buffer_smaller_than_an_episode_is_refused():
    with pytest.raises(BadInput, match="at least 6"):
        FrameBuffer(Spaces((1,), "float32", 2, HORIZON), BufferConfig(5))


def test_a_trajectory_without_its_last_observation_cannot_be_made():
    with pytest.raises(ValueError, match=r"T \+ 1 frames"):
        Trajectory(np.zeros((3, 1)), np.zeros(3), np.zeros(3), {})


def test_lengths_follow_the_mixture():
    mix = SegmentLengths(zero_share=0.1, geometric_share=0.7, geometric_mean=4)
    lengths = sample_lengths(mix, np.random.default_rng(0), 200_000, horizon=10)
    geometric = np.array([0.25 * 0.75**k for k in range(9)] + [0.75**9])
    expected = [0.1, *(0.9 * (0.7 * geometric + 0.3 / 10))]
    assert np.bincount(lengths) / len(lengths) == pytest.approx(expected, abs=0.003)


def test_a_deadline_is_often_just_met_and_never_missed_or_past_the_horizon():
    sampler = sampler_for(Counter, 12)
    buffer = glamor.FrameBuffer(sampler.spaces, glamor.BufferConfig(1000))
    buffer.append(random_rollouts(sampler, 20))
    segments = buffer.sample(4000, np.random.default_rng(0))
    slack = segments.deadlines - segments.lengths
    assert set(slack) == set(range(13))
    assert segments.deadlines.max() == 12
    assert 0.3 < np.mean(slack == 0) < 0.45


def pushing_buffer(**settings):
    """Episodes of a clock and a block, which one episode in ten moves by 1 at step 2."""
    spaces = Spaces((2,), "float32", 2, HORIZON, goal_parts=("observation.1",))
    buffer, steps = FrameBuffer(spaces, BufferConfig(**settings)), np.arange(HORIZON + 1)
    for number in range(100):
        frames = np.stack([steps, number / 50 + (steps > 2) * (number % 10 == 0)], 1, dtype="f")
        buffer.append([Trajectory(frames, steps[1:] % 2, np.zeros(HORIZON), {})])
    return buffer


def test_segments_whose_goal_parts_changed_fill_their_share_and_are_marked():
    buffer = pushing_buffer(lengths=SegmentLengths(changed_share=0.5))
    segments = buffer.sample(2000, np.random.default_rng(0))
    has_moved = segments.goals[:, 1] != segments.states[:, 0, 1]
    assert has_moved[~segments.is_uniform].all()
    assert 700 < np.sum(~segments.is_uniform) <= 1000  # it takes those that it finds
    plain = pushing_buffer().sample(20_000, np.random.default_rng(1))
    usual = np.mean(plain.goals[:, 1] != plain.states[:, 0, 1])
    assert has_moved[segments.is_uniform].mean() == pytest.approx(usual, abs=0.02)


def test_goal_noise_follows_each_numbers_spread_and_changes_nothing_else():
    plain, noisy = (
        pushing_buffer(goal_noise=x).sample(4000, np.random.default_rng(0)) for x in (0, 0.1)
    )
    assert (noisy.goals - plain.goals).std(0) == pytest.approx(0.1 * plain.goals.std(0), rel=0.05)
    assert np.array_equal(noisy.states, plain.states)

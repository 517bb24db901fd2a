"""Memory: what it is given, and the task that needs it."""

import numpy as np
import pytest

import glamor
from glamor.envs.cue import Cue
from tests.faulty_worlds import Counter
from tests.running import ROOT, train_here


def test_training_and_acting_see_the_same_past():
    class Recorder:
        def act(self, situations):
            seen.extend(zip(situations.states, *situations.past, strict=True))
            return [glamor.Chunk([rng.integers(3)], 1) for rng in situations.rngs]

    seen, spaces = [], glamor.Spaces((2,), "float32", 3, horizon=7, stack=2, memory=4)
    with glamor.TrajectorySampler(lambda: Counter(dies_at=6), spaces, batch_size=1) as sampler:
        played = list(sampler.sample(Recorder(), [glamor.Episode(0, "", n) for n in range(3)]))
    buffer = glamor.FrameBuffer(spaces, glamor.BufferConfig())
    buffer.append(played)
    segments = buffer.segments(np.arange(18), np.ones(18, int))
    np.testing.assert_equal(list(zip(segments.states, *segments.past, strict=True)), seen)
    _, frames, actions = seen[8]
    assert frames[:, 0].tolist() == [0, 0, 0, 1]
    assert actions.tolist() == [-1, -1, *played[1].actions[:2]]


@pytest.mark.slow
@pytest.mark.parametrize("memory", [0, 8])
def test_a_cue_from_six_steps_before_is_followed_only_with_memory(tmp_path, memory):
    config = ROOT / "docs" / "examples" / "cue.toml"
    row = train_here("gridworld", tmp_path, "--config", config, "--memory", memory).rows()[-1]
    success = row["eval/closed_test/total_achieved"]
    assert row["eval/closed_test/episodes"] == 400
    assert success >= 0.9 if memory else success <= 0.6

    agent, env, wins = glamor.load(tmp_path), Cue(), {-1: [], 1: []}
    for seed in range(20):
        (observation, _), is_over = env.reset(seed=seed), False
        agent.reset()
        cue = observation[0]
        while not is_over:
            action = agent.act(observation, env.list_goals()[0].frame)
            observation, reward, is_over, _, _ = env.step(action)
        wins[cue].append(reward)
    if memory:
        assert sum(map(sum, wins.values())) >= 18
    else:  # both cues count equally, since always guessing the commoner one wins more than half
        assert np.mean([np.mean(each) for each in wins.values()]) <= 0.6

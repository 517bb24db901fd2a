import io
import weakref

import av
import numpy as np
import pytest
from PIL import ImageColor

from glamor import IdlePolicy, LabelCompareEval, PolicyVideoEval, Trial
from glamor.data.intervals import wilson_interval
from glamor.data.progress import Progress
from glamor.data.situation import Chunk
from glamor.envs.grid import AGENT, GridWorld
from glamor.envs.grid_layouts import LAYOUTS
from glamor.errors import BadInput
from glamor.evals import policy_video
from tests.worlds import sampler_for


class Scripted:
    def __init__(self, *actions):
        self.actions, self.calls = np.array(actions), 0

    def act(self, situations):
        self.calls += 1
        return [Chunk(self.actions) for _ in situations.rngs]


def trial_of(policy, layout, name="agent_test", slip=0.0, tolerances=None):
    env = GridWorld(layout)
    sampler = sampler_for(lambda: GridWorld(layout, slip=slip), horizon=5, batch_size=64)
    return Trial(name, sampler, policy, env.list_goals(), tolerances or env.tolerances)


def decoded(video):
    with av.open(io.BytesIO(video.mp4)) as container:
        stream = container.streams.video[0]
        assert (stream.codec.name, stream.pix_fmt, stream.average_rate) == ("h264", "yuv420p", 10)
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(stream)]


def where(frame, colour):
    rgb = ImageColor.getrgb(colour) if isinstance(colour, str) else colour
    return np.abs(frame.astype(int) - rgb).max(2) < 20


def test_scores_match_a_count_by_hand():
    # The agent passes (1, 0) and ends on (1, 1) of a 2 × 2 grid.
    floor = trial_of(IdlePolicy(), "S.\n..", "idle_test")
    row = LabelCompareEval(trial_of(Scripted(1, 2), "S.\n.."), 1, [floor]).evaluate(Progress())
    records = row.pop("eval/agent_test/records").rows
    scores = {k.removeprefix("eval/agent_test/"): v for k, v in row.items() if "agent" in k}
    assert scores == pytest.approx(
        {
            "total_achieved": 0.25,
            "total_achieved_low": 0.0456,
            "total_achieved_high": 0.6994,
            "ever_achieved": 0.75,
            "episodes": 4,
            "episode_reward": 0,
            "episode_length": 2,
            "avg_diff": 0.5,
            "avg_pos_diff": (2**0.5 + 2) / 4,
            **dict.fromkeys(["achieved_x", "achieved_y", "diff_x", "diff_y"], 0.5),
        },
        abs=1e-4,
    )
    assert [each["achieved"] for each in records] == [False, False, False, True]
    assert records[1]["diffs"] == {"x": 0, "y": 1}
    assert row["eval/idle_test/ever_achieved"] == 0.25


def test_the_interval_covers_the_truth_about_95_times_in_100():
    draws = np.random.default_rng(0).binomial(100, 0.3, size=4000)
    covered = [low <= 0.3 <= high for low, high in (wilson_interval(k, 100) for k in draws)]
    assert 0.93 < np.mean(covered) < 0.97


def test_a_misspelt_label_is_refused_before_any_episode():
    with pytest.raises(BadInput, match="did you mean 'x'"):
        trial_of(IdlePolicy(), "S.", tolerances={"xx": 1})


def test_evaluators_share_rollouts_and_floors_play_once():
    policy, floor_policy = Scripted(1), Scripted(2)
    trial = trial_of(policy, "S.")
    labels = LabelCompareEval(trial, 1, [trial_of(floor_policy, "S.", "floor_test")])
    video = PolicyVideoEval(trial, 1)
    for step in (0, 100, 200):
        moment = Progress(step)
        labels.evaluate(moment)
        video.evaluate(moment)
    assert (policy.calls, floor_policy.calls) == (3, 1)
    rollout = weakref.ref(trial.rollouts(moment)[0])
    del moment
    assert rollout() is None, "rollouts are freed when their evaluation is over"


def test_the_video_shows_the_scored_episodes_in_colour_with_goal_plan_and_outcome():
    trial = trial_of(Scripted(1, 1, 2), "...\n.S.\n...", slip=0.5)
    video = PolicyVideoEval(trial, 1, episodes=9)
    moment = Progress()
    records = LabelCompareEval(trial, 1).evaluate(moment)["eval/agent_test/records"].rows
    frames = decoded(video.evaluate(moment)["eval/agent_test/video"])
    assert len(frames) == 9 * (3 + 10)
    assert {each["achieved"] for each in records} == {True, False}
    assert min(frames[0].shape[:2]) > 300

    for number, record in enumerate(records):
        episode = frames[13 * number : 13 * (number + 1)]
        panels = np.split(where(episode[-1], AGENT)[policy_video.HEADER :], 2, axis=1)
        for panel, labels in zip(panels, ["final_labels", "goal_labels"], strict=True):
            y, x = np.median(np.argwhere(panel), axis=0) // (panel.shape[1] / 3)
            assert {"x": x, "y": y} == record[labels]
        assert (where(episode[-1], policy_video.REACHED).sum() > 500) == record["achieved"]
        bars = [where(frame, policy_video.BAR).sum(1).max() for frame in episode[:4]]
        assert np.array(bars) / bars[0] == pytest.approx([1, 2 / 3, 1 / 3, 0], abs=0.03)


def test_an_environment_that_cannot_render_is_filmed_as_the_agent_sees_it():
    def blind():
        env = GridWorld(LAYOUTS["open"], pixels=True)
        env.render_mode = None
        return env

    env = blind()
    trial = Trial("a_b", sampler_for(blind, 2), Scripted(1), env.list_goals(), env.tolerances)
    frame = decoded(PolicyVideoEval(trial, 1, 1).evaluate(Progress())["eval/a_b/video"])[0]
    assert where(frame, AGENT)[:, : frame.shape[1] // 2].sum() > 1000

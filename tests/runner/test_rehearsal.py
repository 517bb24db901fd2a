"""Whether fine-tuning rehearses by default, where the parent's episodes cannot be repeated."""

import gymnasium
import numpy as np
import pytest

from glamor import RunFolder
from tests.running import QUIET, glamor_here, train_here

ENV = ("--env.id", f"{__name__}:Drifter", "--env.horizon", 10)
SMALL = (*ENV, "--goals.train", 4, "--goals.test", 4, "--loop.min-step-learn", 1000)
SMALL += ("--evaluators.video.kind", "off", "--evaluators.review.kind", "off")


class Drifter(gymnasium.Env):
    """A point in the plane, with noisy steps and a random start. It ignores its seed."""

    action_space = gymnasium.spaces.Discrete(4)
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float32)
    rng = np.random.default_rng(0)

    def __init__(self, turn=0, spread=1.0, centre=0.0):
        self.turn, self.spread, self.centre = turn, spread, centre

    def reset(self, *, seed=None, options=None):
        self.place = self.centre + self.spread * self.rng.normal(size=2)
        return self.place.astype(np.float32), {}

    def step(self, action):
        angle = (action + self.turn) * np.pi / 2
        self.place = self.place + np.array([np.cos(angle), np.sin(angle)])
        self.place += 0.1 * self.rng.normal(size=2)
        return self.place.astype(np.float32), 0.0, False, False, {}


@pytest.fixture(scope="module")
def parents(tmp_path_factory):
    online = train_here("gym", tmp_path_factory.mktemp("online"), *SMALL, "--steps", 640).path
    flags = ("--data", online, *SMALL[len(ENV) :], "--steps", 640)
    return {
        "online": online,
        "data": train_here("gym", tmp_path_factory.mktemp("data"), *flags).path,
    }


def share_of(parent, path, *flags):
    assert glamor_here("finetune", parent, "--run-dir", path, *QUIET, *ENV, *flags) == 0
    return RunFolder(path).read_config()["parent"]["rehearsal"]


@pytest.mark.parametrize(
    ("parent", "flags", "share"),
    [
        ("online", "--env.kwargs.turn 1", 0),
        ("online", "--env.kwargs.spread 2", 0.5),
        ("online", "--env.kwargs.turn 1 --env.kwargs.centre 100", 0.5),
        ("data", "--env.kwargs.turn 1", 0),
        ("data", "--env.kwargs.turn 4", 0.5),
    ],
)
def test_only_other_dynamics_in_the_same_places_end_rehearsal(
    parents, tmp_path, parent, flags, share
):
    assert share_of(parents[parent], tmp_path, *flags.split(), "--steps", 1) == share


def test_a_run_keeps_the_share_that_it_began_with(parents, tmp_path):
    flags = (parents["online"], tmp_path, "--env.kwargs.turn", 1, "--steps")
    assert share_of(*flags, 1, "--parent.rehearsal", 0.5) == share_of(*flags, 700) == 0.5

import math
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from glamor.envs.config import ControlConfig
from glamor.envs.control import FRAME_SHAPE, TASKS, VIDEO_SHAPE
from glamor.errors import BadInput
from tests.suites import needs_dm_control

pytestmark = needs_dm_control


def chain(start, *links):
    """The far end of each link (length, turn), in a plane held as complex numbers."""
    lengths, turns = np.array(links).T
    return list(start + np.cumsum(lengths * np.exp(1j * np.cumsum(turns))))


def lying(*points):
    return [(point.real, point.imag, 0.01) for point in points]


def upright(*points):
    return [(point.real, 0, point.imag) for point in points]


def place(labels, name):
    return complex(labels[f"{name}_x"], labels[f"{name}_y"])


def angle(labels, name):
    return math.atan2(labels[f"{name}_sin"], labels[f"{name}_cos"])


def pole(foot, length, labels):
    return upright(foot, *chain(foot, (length, math.pi / 2 - angle(labels, "pole"))))


def manipulator(labels):
    lengths = {"root": 0.18, "shoulder": 0.15, "elbow": 0.12}
    arm = chain(0, *((length, angle(labels, joint)) for joint, length in lengths.items()))
    return upright(*(0.4j + 1j * np.array(arm)), place(labels, "hand"), place(labels, "ball"))


# Where the labels alone say that moving parts are, by the dimensions in the tasks' MJCF files.
PARTS = {
    "point_mass": lambda labels: lying(complex(labels["x"], labels["y"])),
    "reacher": lambda labels: lying(*chain(0, (0.12, labels["shoulder"]), (0.12, labels["wrist"]))),
    "finger": lambda labels: upright(
        *chain(-0.2 + 0.4j, (0.18, labels["proximal"]), (0.14, labels["distal"])),
        0.2 + 0.4j + 0.8 * place(labels, "tip"),
    ),
    "ball_in_cup": lambda labels: upright(
        0.5j + place(labels, "cup"), 0.2j + place(labels, "ball")
    ),
    "cartpole": lambda labels: pole(labels["cart"] + 1j, 0.95, labels),
    "pendulum": lambda labels: pole(0.6j, 0.5, labels)[1:],
    "manipulator": manipulator,
}


def watch(env):
    moments = []
    for seed in range(12):
        env.reset(seed=seed)
        env.action_space.seed(seed)
        for _ in range(3):
            action = np.sign(env.action_space.sample())
            frame, *_, info = [env.step(action) for _ in range(5)][-1]
        moments.append((info["labels"], env.render(), frame))
    return zip(*moments, strict=True)


@pytest.mark.parametrize("task", TASKS)
def test_labels_follow_the_picture(task):
    env = ControlConfig(id=task, repeat=2).make()
    labels, pictures, frames = watch(env)
    from dm_control.mujoco import Camera  # only now, when it has been told how to render

    projection = Camera(env._world.physics, *VIDEO_SHAPE, camera_id=0).matrix

    def shows(picture, labels):
        x, y, depth = projection @ np.c_[(parts := PARTS[task](labels)), np.ones(len(parts))].T
        rows, columns = np.rint([y / depth, x / depth]).astype(int)
        is_body = picture[..., 0] > picture[..., 2]  # bodies are orange, and all else is blue
        return all(
            is_body[row - 1 : row + 2, column - 1 : column + 2].any()
            for row, column in zip(rows, columns, strict=True)
            if 0 < column < VIDEO_SHAPE[1]  # the manipulator's ball can fly out of view
        )

    assert all(map(shows, pictures, labels))
    assert np.mean(list(map(shows, pictures, labels[1:] + labels[:1]))) < 0.5

    # The agent's frame is the same view: of all the pictures, it is most like its own.
    small = np.array([Image.fromarray(each).convert("L").reduce(3) for each in pictures], float)
    frames = np.array(frames, float)
    gaps = (frames - frames.mean(0))[:, None] - (small - small.mean(0))
    assert (gaps**2).sum((2, 3)).argmin(1).tolist() == list(range(len(frames)))


@pytest.mark.slow
def test_frames_are_dm_controls_own_unless_plain():
    for plain in (False, True):
        env = ControlConfig(id="reacher", plain=plain).make()
        frame, _ = env.reset(seed=0)
        theirs = Image.fromarray(env._world.physics.render(*FRAME_SHAPE, camera_id=0)).convert("L")
        assert np.array_equal(frame, theirs) != plain


@pytest.mark.parametrize(("task", "seconds"), [("point_mass", 0.08), ("reacher", 0.02)])
def test_a_step_plays_the_published_skip_times_the_repeat(task, seconds):
    env = ControlConfig(id=task, repeat=3).make()
    env.reset(seed=0)
    env.step(env.action_space.sample())
    assert env._world.physics.time() == pytest.approx(3 * seconds)


def test_a_long_spin_is_never_reset_and_its_angle_stays_on_the_circle():
    env = ControlConfig(id="reacher", repeat=50).make()
    env.reset(seed=0)
    labels = [env.step(np.array([1, 0]))[4]["labels"] for _ in range(30)]
    assert env._world.physics.time() == pytest.approx(30)  # dm_control's own limit is 20 s
    assert env._world.physics.position()[0] > 10 * math.tau
    assert max(abs(each["shoulder"]) for each in labels) <= env.periods["shoulder"] / 2 == math.pi


def test_a_misspelt_task_is_named():
    with pytest.raises(BadInput, match="did you mean 'point_mass'"):
        ControlConfig(id="pointmass").make()


def fresh_process(first="", **variables):
    """Play one step in a process that has been told nothing about rendering."""
    code = f"""{first}
from glamor.envs.control import Control
envs = [Control(task) for task in ("pendulum", "pendulum", "reacher")]
print(all(env.reset()[0].any() and env.render().any() for env in envs))
"""
    rendering = {"MUJOCO_GL", "PYOPENGL_PLATFORM", "DISABLE_RENDER_THREAD_OFFLOADING", "DISPLAY"}
    bare = {name: value for name, value in os.environ.items() if name not in rendering}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=bare | variables, capture_output=True, text=True, timeout=60)


@pytest.mark.slow
@pytest.mark.parametrize("variables", [{}, {"MUJOCO_GL": "egl"}], ids=["default", "egl"])
def test_it_renders_without_a_display_and_exits_in_silence(variables):
    result = fresh_process(**variables)
    assert (result.returncode, result.stdout, result.stderr) == (0, "True\n", "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "variables", "fix"),
    [
        ("import sys; sys.modules['dm_control'] = None", {}, "[control]"),
        ("import sys; sys.modules['OpenGL'] = None", {}, "libosmesa6"),
        ("", {"MUJOCO_GL": "off"}, "libosmesa6"),
        ("", {"MUJOCO_GL": "misspelt"}, "unset MUJOCO_GL"),
    ],
    ids=["no extra", "no OpenGL", "rendering off", "unknown backend"],
)
def test_what_is_missing_is_named(first, variables, fix):
    last_line = fresh_process(first, **variables).stderr.splitlines()[-1]
    assert "BadInput" in last_line
    assert fix in last_line

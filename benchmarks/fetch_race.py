"""Seconds and steps to 0.98 success on FetchReach: glamor against Stable-Baselines3's SAC+HER.

glamor has the `robotics` preset, and SAC its own `learn()` with the RL Zoo's settings for this
task. Only collecting and learning are timed. One function scores both, on the same episodes, by
the environment's `is_success` at the last step. Further flags go to `glamor train`.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium
import torch
from stable_baselines3 import SAC, HerReplayBuffer
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from timing import SCORES_ONLY, trained, training_seconds, yardstick

import glamor
from glamor.envs.robotics import register_robotics

ENV = "FetchReach-v4"
STEPS, EVERY = 20_000, 250  # the Zoo's budget, and the steps between two tests
TEST_SEEDS = range(1_000_000, 1_000_100)
MISSES = 2  # that a success rate of 0.98 allows


class Finish(NamedTuple):
    seconds: float = math.inf
    steps: float = math.inf

    def __str__(self) -> str:
        return "never" if self == Finish() else f"{self.seconds:.2f} s, step {self.steps:,.0f}"


def passes(
    env: gymnasium.Env[Any, Any],
    act: Callable[[Any], Any],
    reset: Callable[[], None] = lambda: None,
) -> bool:
    """Whether a policy ends enough of the test episodes in success."""
    misses = 0
    for seed in TEST_SEEDS:
        reset()
        (observation, info), is_over = env.reset(seed=seed), False
        while not is_over:
            observation, _, *ends, info = env.step(act(observation))
            is_over = any(ends)
        if (misses := misses + (not info["is_success"])) > MISSES:
            return False
    return True


def agent_passes(env: gymnasium.Env[Any, Any], agent: glamor.Agent) -> bool:
    return passes(env, lambda x: agent.act(x, x["desired_goal"]), agent.reset)


def race_glamor(env: gymnasium.Env[Any, Any], seed: int, flags: list[str]) -> Finish:
    every = ("--logging.every", EVERY, "--logging.snapshot-every", EVERY)
    task = ("--env.id", ENV, "--seed", seed, "--steps", STEPS, "--machine.device", "cpu")
    with trained("robotics", *task, *every, *SCORES_ONLY, *flags) as run:
        for step, snapshot in sorted(run.snapshots().items()):
            if agent_passes(env, glamor.load(snapshot, device="cpu")):
                rows = [row for row in run.rows() if row["env_steps"] <= step]
                return Finish(training_seconds(rows), step)
    return Finish()


def race_sac(env: gymnasium.Env[Any, Any], seed: int) -> Finish:
    normalised = VecNormalize(DummyVecEnv([lambda: gymnasium.make(ENV)]), gamma=0.95)
    sac = SAC(
        "MultiInputPolicy",
        normalised,
        learning_rate=1e-3,
        buffer_size=1_000_000,
        learning_starts=1000,
        batch_size=256,
        gamma=0.95,
        replay_buffer_class=HerReplayBuffer,
        replay_buffer_kwargs={"n_sampled_goal": 4, "goal_selection_strategy": "future"},
        policy_kwargs={"net_arch": [64, 64]},
        seed=seed,
        device="cpu",
    )
    seconds = 0.0
    while sac.num_timesteps < STEPS:
        started = time.perf_counter()
        sac.learn(EVERY, reset_num_timesteps=False)
        seconds += time.perf_counter() - started
        if passes(env, lambda x: sac.predict(normalised.normalize_obs(x), deterministic=True)[0]):
            return Finish(seconds, sac.num_timesteps)
    return Finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", type=int, default=3, help="number of seeds")
    parser.add_argument("--threads", type=int, default=2, help="torch threads, for both")
    args, flags = parser.parse_known_args()
    register_robotics()
    env, finishes = gymnasium.make(ENV), []
    for seed in range(args.seeds):
        ours = race_glamor(env, seed, ["--machine.threads", str(args.threads), *flags])
        print(f"glamor  seed {seed}: {ours}", flush=True)
        torch.set_num_threads(args.threads)
        print(f"SAC+HER seed {seed}: {(theirs := race_sac(env, seed))}", flush=True)
        finishes.append((ours, theirs))
    ours, theirs = (
        Finish(*map(statistics.median, zip(*each, strict=True)))
        for each in zip(*finishes, strict=True)
    )
    print(f"glamor  median: {ours}\nSAC+HER median: {theirs}")
    if Finish() not in (ours, theirs):
        print(f"glamor takes {ours.seconds / theirs.seconds:.3f} of SAC+HER's time")
    print(yardstick())


if __name__ == "__main__":
    main()

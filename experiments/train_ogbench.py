"""An OGBench dataset, such as `--env.id cube-single-play-v0` (the `ogbench` extra).

Its file is the one that `--data` names, or else ogbench downloads it.

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import GymConfig

config = g.Config(
    preset="ogbench",
    steps=100_000,
    env=GymConfig(id="", hold=1),  # a dataset's name
    goals=g.GoalsConfig(kind="env", train=25, test=250),  # 50 episodes of each of the five tasks
    model=g.ModelConfig(encoder="auto", features=192, inverse_units=192, prior_units=32),
    collection=g.CollectionConfig(
        episodes_per_round=10,
        policy="closed",
        replan_every=4,
        planner=g.PlannerConfig(samples=8, depth=8, stops=False),
    ),
    buffer=g.BufferConfig(
        capacity=1_100_000, max_gigabytes=4, lengths=g.SegmentLengths(zero_share=0, longest=100)
    ),
    loop=g.LoopConfig(batch_size=256, replay_ratio=2, min_step_learn=10_000),
    evaluation=g.EvaluationConfig(
        planner=g.PlannerConfig(samples=8, depth=8, stops=False),
        replan_every=4,
        interim_episodes=10,
    ),
    evaluators={
        "labels": g.LabelsConfig(every=500_000),
        "video": g.VideoConfig(every=100_000_000, episodes=2),
        "review": g.ReviewConfig(every=100_000_000, episodes=4),
        "coverage": g.CoverageConfig(every=100_000_000),
    },
    logging=g.LoggingConfig(every=20_000, snapshot_every=500_000),
)

if __name__ == "__main__":
    g.main(config)

"""An environment that sets its own goals, such as `--env.id FetchPush-v4` (the `robotics` extra).

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import GymConfig

config = g.Config(
    preset="robotics",
    steps=200_000,
    env=GymConfig(id="FetchReach-v4"),
    # Each reset sets a goal, and the environment's own test scores it.
    goals=g.GoalsConfig(kind="env", train=32, test=100),
    model=g.ModelConfig(encoder="auto", features=128, inverse_units=128, prior_units=32),
    collection=g.CollectionConfig(
        episodes_per_round=16,
        epsilon=g.LinearSchedule(start=1.0, end=0.2, from_step=800, to_step=2400),
        policy="closed",
        replan_every=2,
        planner=g.PlannerConfig(samples=8, depth=2, stops=False),
    ),
    buffer=g.BufferConfig(
        capacity=1_000_000,
        lengths=g.SegmentLengths(zero_share=0, geometric_share=1, geometric_mean=8),
    ),
    loop=g.LoopConfig(batch_size=256, replay_ratio=16, min_step_learn=800),
    evaluation=g.EvaluationConfig(
        planner=g.PlannerConfig(samples=16, depth=2, stops=False), interim_episodes=32
    ),
    evaluators={
        "labels": g.LabelsConfig(every=50_000),
        "video": g.VideoConfig(every=1_000_000, episodes=2),
        "review": g.ReviewConfig(every=1_000_000, episodes=4),
        "coverage": g.CoverageConfig(every=50_000),
    },
    logging=g.LoggingConfig(every=3200, snapshot_every=50_000),
)

if __name__ == "__main__":
    g.main(config)

"""DM Control from pixels on a CPU. `--env.id reacher` picks another of the 7 tasks.

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import ControlConfig

config = g.Config(
    preset="control",
    steps=200_000,
    # Each action lasts twice the published frame skip, so half as many steps cover an episode.
    env=ControlConfig(id="point_mass", repeat=2, horizon=50, stack=2),
    goals=g.GoalsConfig(kind="diverse", train=300, test=128),
    model=g.ModelConfig(
        encoder="auto",  # keypoints for images, and an MLP for vectors
        channels=(16, 16),
        features=128,
        inverse_units=128,
        prior_units=32,
        relative="auto",  # in images, the goal is read as its difference from the state
    ),
    collection=g.CollectionConfig(
        episodes_per_round=32,
        epsilon=g.LinearSchedule(start=1.0, end=0.1, from_step=10_000, to_step=80_000),
        planner=g.PlannerConfig(samples=8, temperature=0.5, gamma=0.7),
    ),
    buffer=g.BufferConfig(
        capacity=300_000, max_gigabytes=4, lengths=g.SegmentLengths(geometric_share=0.5)
    ),
    loop=g.LoopConfig(batch_size=128, replay_ratio=4, min_step_learn=10_000),
    optimiser=g.OptimiserConfig(
        learning_rate=1e-3,
        rate_share=g.LinearSchedule(start=1.0, end=0.05, from_step=120_000, to_step=200_000),
    ),
    evaluation=g.EvaluationConfig(
        # A low foresight weighs a plan's first actions most, which suits replanning at every step.
        planner=g.PlannerConfig(samples=8, gamma=0.9, foresight=0.3, depth=50),
    ),
    evaluators={
        "labels": g.LabelsConfig(every=50_000),
        "video": g.VideoConfig(every=50_000),
        "review": g.ReviewConfig(every=50_000),
        "coverage": g.CoverageConfig(every=50_000),
    },
    logging=g.LoggingConfig(every=3200, snapshot_every=50_000),
)

if __name__ == "__main__":
    g.main(config)

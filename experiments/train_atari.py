"""Atari in minutes on a CPU. `--env.id seaquest` picks another of the 14 games.

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import AtariConfig

config = g.Config(
    preset="atari",
    steps=200_000,
    env=AtariConfig(id="pong", horizon=50, stack=2),  # two frames show motion, at half the cost
    goals=g.GoalsConfig(kind="diverse", train=300, test=128),
    model=g.ModelConfig(
        encoder="patches",  # all matrix products, so much quicker than convolutions on a CPU
        channels=(32, 8),
        features=128,
        inverse_units=64,
        prior_units=32,
        relative=True,  # the goal is read as its difference from the state
        deadline=True,  # the model is told how many steps are left, so that it arrives on time
    ),
    collection=g.CollectionConfig(
        episodes_per_round=32,
        epsilon=g.LinearSchedule(start=1.0, end=0.1, from_step=5000, to_step=40_000),
        planner=g.PlannerConfig(search="beam", samples=4, gamma=0.99, depth=50),
    ),
    buffer=g.BufferConfig(
        capacity=300_000,
        # Mostly short segments: the closed loop plays only the first action of each plan.
        lengths=g.SegmentLengths(geometric_share=0.9, geometric_mean=5),
    ),
    loop=g.LoopConfig(batch_size=256, replay_ratio=4, min_step_learn=3200),
    optimiser=g.OptimiserConfig(
        learning_rate=3e-3,
        muon_rate=6e-3,  # Muon trains the hidden matrices, and AdamW the rest
        rate_share=g.LinearSchedule(start=1.0, end=0.1, from_step=40_000, to_step=100_000),
    ),
    evaluation=g.EvaluationConfig(
        planner=g.PlannerConfig(search="beam", samples=1, gamma=0.99, depth=50),
    ),
    evaluators={
        "labels": g.LabelsConfig(every=50_000),
        "video": g.VideoConfig(every=200_000),
        "review": g.ReviewConfig(every=200_000),
        "coverage": g.CoverageConfig(every=50_000),
    },
    logging=g.LoggingConfig(every=3200, snapshot_every=50_000),
)

if __name__ == "__main__":
    g.main(config)

"""Atari with the published set-up (Paster, McIlraith and Ba 2021). It needs a GPU.

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import AtariConfig

config = g.Config(
    preset="atari-paper",
    steps=1_000_000,
    env=AtariConfig(id="pong", horizon=50, stack=4),
    goals=g.GoalsConfig(kind="diverse", train=1000, test=128),
    model=g.ModelConfig(
        encoder="impala",
        channels=(16, 32, 32),
        features=512,
        mixer_hidden=256,
        context=512,
        step_context=512,
        inverse_units=64,
        prior_units=64,
    ),
    collection=g.CollectionConfig(
        epsilon=g.LinearSchedule(start=1.0, end=0.1, from_step=0, to_step=300_000),
        # The published defaults leave the action prior out of the score; this keeps it in.
        planner=g.PlannerConfig(samples=200, gamma=0.99, prior_weight=1.0),
    ),
    buffer=g.BufferConfig(capacity=300_000),
    loop=g.LoopConfig(batch_size=200, replay_ratio=4, min_step_learn=50_000),
    optimiser=g.OptimiserConfig(learning_rate=5e-4),
    evaluation=g.EvaluationConfig(planner=g.PlannerConfig(samples=200, gamma=0.99)),
    evaluators={
        "labels": g.LabelsConfig(every=100_000),
        "video": g.VideoConfig(every=100_000),
        "review": g.ReviewConfig(every=100_000),
        "coverage": g.CoverageConfig(every=100_000),
    },
    logging=g.LoggingConfig(every=1600, snapshot_every=100_000),
)

if __name__ == "__main__":
    g.main(config)

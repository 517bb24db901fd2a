"""An 11×11 maze from pixels: the demo, which takes about a minute.

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import GridConfig

config = g.Config(
    preset="maze",
    steps=80_000,
    env=GridConfig(id="maze", horizon=30, pixels=True),
    model=g.ModelConfig(
        encoder="patches",  # all matrix products, so much quicker than convolutions on a CPU
        channels=(16, 4),
        features=128,
        inverse_units=64,
        prior_units=32,
        relative=True,  # the goal is read as its difference from the state
    ),
    collection=g.CollectionConfig(
        episodes_per_round=16,
        # One wrong turn spoils a plan, so in the end it acts randomly only after a plan's end.
        epsilon=g.LinearSchedule(start=1.0, end=0.0, from_step=1500, to_step=6000),
        # With half the prior, plans to far goals get much further.
        planner=g.PlannerConfig(samples=32, temperature=0.3, gamma=0.5, prior_weight=0.5, depth=50),
    ),
    # Random play seldom finds the far dead ends, so most training goals are rarely seen frames.
    exploration=g.ExplorationConfig(goals="novel", share=0.75),
    buffer=g.BufferConfig(capacity=100_000, lengths=g.SegmentLengths(geometric_share=0.7)),
    loop=g.LoopConfig(batch_size=256, replay_ratio=4, min_step_learn=1500),
    optimiser=g.OptimiserConfig(
        learning_rate=2e-3,
        muon_rate=6e-3,  # Muon trains the hidden matrices, and AdamW the rest
        rate_share=g.LinearSchedule(start=1.0, end=0.05, from_step=30_000, to_step=80_000),
    ),
    evaluation=g.EvaluationConfig(
        # Not greedy: a greedy closed loop that is wrong in one cell stays there for ever.
        planner=g.PlannerConfig(
            samples=1, temperature=0.25, gamma=0.6, foresight=0.5, depth=50, open_samples=32
        ),
    ),
    evaluators={
        "labels": g.LabelsConfig(every=10_000),
        "video": g.VideoConfig(every=40_000),
        "review": g.ReviewConfig(every=40_000),
        "coverage": g.CoverageConfig(every=10_000),
    },
    logging=g.LoggingConfig(every=2400, snapshot_every=20_000),
)

if __name__ == "__main__":
    g.main(config)

"""An open 7×7 grid, seen as a position: the quickest run that learns.

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import GridConfig

config = g.Config(
    preset="gridworld",
    steps=8000,
    env=GridConfig(id="open", horizon=10),
    model=g.ModelConfig(
        encoder="mlp",
        features=32,
        context=64,
        step_context=16,
        inverse_units=32,
        prior_units=16,
        relative=True,  # the goal is read as its difference from the state
    ),
    collection=g.CollectionConfig(
        episodes_per_round=20,
        epsilon=g.LinearSchedule(start=1.0, end=0.2, from_step=1000, to_step=4000),
        planner=g.PlannerConfig(search="beam", samples=2, gamma=0.5, depth=50),
    ),
    buffer=g.BufferConfig(
        capacity=100_000,
        # Mostly short segments, which teach the direct way; those of length 0 teach it to stop.
        lengths=g.SegmentLengths(zero_share=0.2, geometric_share=0.9, geometric_mean=2.5),
    ),
    loop=g.LoopConfig(batch_size=128, replay_ratio=8, min_step_learn=200),
    optimiser=g.OptimiserConfig(
        learning_rate=1.5e-2,
        rate_share=g.LinearSchedule(start=1.0, end=0.05, from_step=2000, to_step=8000),
    ),
    evaluation=g.EvaluationConfig(
        # A low gamma makes it take a shortest path.
        planner=g.PlannerConfig(search="beam", samples=1, gamma=0.3, depth=50),
    ),
    evaluators={
        "labels": g.LabelsConfig(every=400),
        "video": g.VideoConfig(every=4000),
        "review": g.ReviewConfig(every=4000),
        "coverage": g.CoverageConfig(every=400),
    },
    logging=g.LoggingConfig(every=400, snapshot_every=2000),
    machine=g.MachineConfig(precision="fp32", threads=1),  # quickest for so small a network
)

if __name__ == "__main__":
    g.main(config)

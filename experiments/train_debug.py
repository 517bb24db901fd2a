"""A tiny run that checks a set-up in seconds. It learns little.

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import GridConfig

config = g.Config(
    preset="debug",
    steps=600,
    env=GridConfig(id="open", horizon=10, pixels=True),
    model=g.ModelConfig(
        encoder="conv",
        channels=(8,),
        features=32,
        mixer_hidden=32,
        context=32,
        step_context=16,
        inverse_units=32,
        prior_units=16,
    ),
    collection=g.CollectionConfig(
        episodes_per_round=10,
        epsilon=g.LinearSchedule(start=1.0, end=0.2, from_step=200, to_step=600),
        planner=g.PlannerConfig(samples=8),
    ),
    buffer=g.BufferConfig(capacity=100_000),
    loop=g.LoopConfig(batch_size=32, replay_ratio=2, min_step_learn=200),
    optimiser=g.OptimiserConfig(
        learning_rate=3e-3,
        rate_share=g.LinearSchedule(start=1.0, end=0.1, from_step=4000, to_step=8000),
    ),
    evaluation=g.EvaluationConfig(planner=g.PlannerConfig(samples=8)),
    evaluators={
        "labels": g.LabelsConfig(every=400),
        "video": g.VideoConfig(every=400, episodes=2),
        "review": g.ReviewConfig(every=400, episodes=2, retries=1),
    },
    logging=g.LoggingConfig(every=100, snapshot_every=400),
    machine=g.MachineConfig(threads=1),
)

if __name__ == "__main__":
    g.main(config)

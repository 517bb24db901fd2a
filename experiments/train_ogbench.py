"""An OGBench dataset, such as `--env.id cube-single-play-v0` (the `ogbench` extra).

Its file is the one that `--data` names, or else ogbench downloads it.

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import GymConfig

# The dataset is an expert's, so plans keep near the means of the model's Gaussians.
planner = g.PlannerConfig(search="cem", samples=32, rounds=1, temperature=0.1, stops=False)

config = g.Config(
    preset="ogbench",
    steps=8000,
    env=GymConfig(id="", hold=1),  # a dataset's name
    goals=g.GoalsConfig(kind="env", train=25, test=250),  # 50 episodes of each of the five tasks
    data=g.DataConfig(updates=8000, held_out=0.02),
    model=g.ModelConfig(
        encoder="auto",
        channels=(16, 16),
        relative="vector",
        features=96,
        context=192,
        prior_units=64,
        chunk=8,
        components=4,
        min_deviation=0.2,  # narrower Gaussians spend the model on noise that no goal explains
    ),
    collection=g.CollectionConfig(
        episodes_per_round=10, policy="closed", replan_every=8, planner=planner
    ),
    buffer=g.BufferConfig(lengths=g.SegmentLengths(zero_share=0, longest=100)),
    loop=g.LoopConfig(batch_size=512),
    optimiser=g.OptimiserConfig(
        learning_rate=2e-3,
        muon_rate=3e-3,
        rate_share=g.LinearSchedule(start=1.0, end=0.02, from_step=4000, to_step=8000),
    ),
    evaluation=g.EvaluationConfig(planner=planner, replan_every=8, interim_episodes=10),
    evaluators={
        "labels": g.LabelsConfig(every=4000),
        "video": g.VideoConfig(every=8000, episodes=2),
        "review": g.ReviewConfig(every=8000, episodes=4),
        "coverage": g.CoverageConfig(every=8000),
    },
    logging=g.LoggingConfig(every=250, snapshot_every=4000),
)

if __name__ == "__main__":
    g.main(config)

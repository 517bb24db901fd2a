"""A Gymnasium environment with continuous actions, such as Pendulum. `gym` hands these over to it.

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import GymConfig

# It plays the mean of the best quarter of its samples, which averages out the model's errors.
planner = g.PlannerConfig(search="cem", samples=32, rounds=1)

config = g.Config(
    preset="continuous",
    steps=200_000,
    env=GymConfig(id="Pendulum-v1"),
    # A scored episode starts as its goal's own episode did, so that the goal can be reached.
    goals=g.GoalsConfig(kind="diverse", train=300, test=128, start="own"),
    model=g.ModelConfig(
        encoder="auto",  # keypoints for images, and an MLP for vectors
        channels=(16, 16),
        relative="vector",
        features=64,
        context=128,
        prior_units=64,
        chunk=2,  # a closed loop needs only the start of a plan
        components=2,
    ),
    collection=g.CollectionConfig(
        episodes_per_round=32,
        epsilon=g.LinearSchedule(start=1.0, end=0.3, from_step=0, to_step=150_000),
        policy="closed",
        replan_every=2,
        noise=0.3,
        planner=planner,
    ),
    buffer=g.BufferConfig(
        capacity=300_000,
        max_gigabytes=4,
        # Most segments are long, since only those show the way round a wall.
        lengths=g.SegmentLengths(geometric_share=0.3, geometric_mean=6),
        goal_noise=0.1,  # without it the agent would stop only on a goal's exact numbers
    ),
    loop=g.LoopConfig(batch_size=512, replay_ratio=16, min_step_learn=800),
    optimiser=g.OptimiserConfig(
        learning_rate=2e-3,
        muon_rate=3e-3,
        weight_decay=0.1,
        rate_share=g.LinearSchedule(start=1.0, end=0.1, from_step=100_000, to_step=200_000),
    ),
    evaluation=g.EvaluationConfig(planner=planner),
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

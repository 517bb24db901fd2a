"""An environment that sets its own goals, such as `--env.id FetchPush-v4` (the `robotics` extra).

Copy this file and edit it. Flags override any setting, and the same command resumes its run.
"""

import glamor as g
from glamor.envs.config import GymConfig

config = g.Config(
    preset="robotics",
    steps=500_000,
    env=GymConfig(id="FetchReach-v4"),
    # Each reset sets a goal, and the environment's own test scores it.
    goals=g.GoalsConfig(kind="env", train=32, test=100),
    model=g.ModelConfig(
        encoder="auto",
        channels=(16, 16),
        relative="vector",
        features=64,
        context=128,
        prior_units=64,
        chunk=3,
        components=1,
        min_deviation=0.1,
    ),
    collection=g.CollectionConfig(
        episodes_per_round=16,
        epsilon=g.LinearSchedule(start=1.0, end=0.1, from_step=0, to_step=800),
        policy="closed",
        replan_every=2,
        noise=0.5,  # with less, the model mostly imitates its own habits
        planner=g.PlannerConfig(search="cem", samples=32, rounds=1, stops=False),
    ),
    buffer=g.BufferConfig(
        capacity=1_000_000,
        max_gigabytes=4,
        goal_noise=0.08,
        # Early play seldom moves an object, so the segments in which it did are drawn more often.
        lengths=g.SegmentLengths(
            zero_share=0, geometric_share=1, geometric_mean=10, changed_share=0.6
        ),
    ),
    # A higher replay ratio memorises the first episodes, and weight decay lets such memories fade.
    loop=g.LoopConfig(batch_size=320, replay_ratio=8, min_step_learn=800),
    optimiser=g.OptimiserConfig(
        learning_rate=2e-3,
        muon_rate=3e-3,
        weight_decay=0.3,
        rate_share=g.LinearSchedule(start=1.0, end=0.05, from_step=150_000, to_step=500_000),
    ),
    evaluation=g.EvaluationConfig(
        planner=g.PlannerConfig(search="cem", samples=32, rounds=1, foresight=0.3, stops=False),
        interim_episodes=32,
    ),
    evaluators={
        "labels": g.LabelsConfig(every=50_000),
        "video": g.VideoConfig(every=500_000, episodes=2),
        "review": g.ReviewConfig(every=500_000, episodes=4),
        "coverage": g.CoverageConfig(every=50_000),
    },
    logging=g.LoggingConfig(every=3200, snapshot_every=50_000),
)

if __name__ == "__main__":
    g.main(config)

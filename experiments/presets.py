"""Named starting points for a run. Flags and config files change any of their settings."""

from dataclasses import replace

from glamor.acting.config import PlannerConfig
from glamor.data.config import BufferConfig, SegmentLengths
from glamor.envs.config import AtariConfig, ControlConfig, GridConfig, GymConfig
from glamor.evals.config import EvaluatorConfig, LabelsConfig, ReviewConfig, VideoConfig
from glamor.experiments.config import (
    Config,
    EvaluationConfig,
    GoalsConfig,
    LoggingConfig,
    MachineConfig,
)
from glamor.models.config import ModelConfig
from glamor.training.config import CollectionConfig, LinearSchedule, LoopConfig, OptimiserConfig


def _evaluators(every: int) -> dict[str, EvaluatorConfig]:
    return {
        "labels": LabelsConfig(every),
        "video": VideoConfig(every),
        "review": ReviewConfig(every),
    }


GRIDWORLD = Config(
    preset="gridworld",
    steps=8000,
    env=GridConfig(id="open", horizon=10),
    collection=CollectionConfig(
        episodes_per_round=20,
        epsilon=LinearSchedule(1.0, 0.2, 1000, 4000),
        planner=PlannerConfig(gamma=0.9),
    ),
    buffer=BufferConfig(capacity=100_000),
    loop=LoopConfig(replay_ratio=8, min_step_learn=600),
    optimiser=OptimiserConfig(3e-3, LinearSchedule(1.0, 0.1, 4000, 8000)),
    evaluation=EvaluationConfig(PlannerConfig(gamma=0.5)),
    evaluators=_evaluators(2000),
    logging=LoggingConfig(every=400, snapshot_every=2000),
    machine=MachineConfig(threads=1),
)

DEBUG = replace(
    GRIDWORLD,
    preset="debug",
    steps=600,
    env=GridConfig(id="open", horizon=10, pixels=True),
    model=ModelConfig("conv", (8,), 32, False, 32, 32, 16, 32, 16),
    loop=LoopConfig(batch_size=32, replay_ratio=2, min_step_learn=200),
    collection=CollectionConfig(10, LinearSchedule(1.0, 0.2, 200, 600), planner=PlannerConfig(8)),
    evaluation=EvaluationConfig(PlannerConfig(8)),
    evaluators={
        "labels": LabelsConfig(400),
        "video": VideoConfig(400, episodes=2),
        "review": ReviewConfig(400, episodes=2, retries=1),
    },
    logging=LoggingConfig(every=100, snapshot_every=400),
)

MAZE = Config(
    preset="maze",
    steps=300_000,
    env=GridConfig(id="maze", horizon=30, pixels=True),
    model=ModelConfig(encoder="conv", channels=(16, 32)),
    collection=CollectionConfig(
        episodes_per_round=50,
        epsilon=LinearSchedule(1.0, 0.1, 12_000, 36_000),
        planner=PlannerConfig(samples=8, temperature=0.5, gamma=0.5),
    ),
    buffer=BufferConfig(capacity=100_000),
    loop=LoopConfig(replay_ratio=2, min_step_learn=12_000),
    optimiser=OptimiserConfig(2e-3, LinearSchedule(1.0, 0.1, 210_000, 300_000)),
    evaluation=EvaluationConfig(PlannerConfig(gamma=0.3)),
    evaluators=_evaluators(75_000),
    logging=LoggingConfig(every=3000, snapshot_every=75_000),
)

ATARI = Config(
    preset="atari",
    steps=190_000,
    env=AtariConfig(),
    goals=GoalsConfig(kind="diverse", train=300, test=128),
    model=ModelConfig(encoder="conv", features=256, context=256),
    collection=CollectionConfig(epsilon=LinearSchedule(1.0, 0.1, 10_000, 120_000)),
    buffer=BufferConfig(lengths=SegmentLengths(geometric_share=0.7)),
    loop=LoopConfig(replay_ratio=4, min_step_learn=10_000),
    optimiser=OptimiserConfig(1e-3, LinearSchedule(1.0, 0.05, 120_000, 190_000)),
    evaluators=_evaluators(50_000),
    logging=LoggingConfig(every=3200, snapshot_every=50_000),
)

_PAPER_PLANNER = PlannerConfig(samples=200, gamma=0.99)
ATARI_PAPER = Config(
    preset="atari-paper",
    steps=1_000_000,
    env=AtariConfig(),
    goals=GoalsConfig(kind="diverse", train=1000, test=128),
    model=ModelConfig(
        encoder="impala",
        channels=(16, 32, 32),
        features=512,
        context=512,
        step_context=512,
        inverse_units=64,
    ),
    collection=CollectionConfig(
        epsilon=LinearSchedule(1.0, 0.1, 0, 300_000), planner=_PAPER_PLANNER
    ),
    loop=LoopConfig(batch_size=200, replay_ratio=4, min_step_learn=50_000),
    optimiser=OptimiserConfig(learning_rate=5e-4),
    evaluation=EvaluationConfig(_PAPER_PLANNER),
    evaluators=_evaluators(100_000),
    logging=LoggingConfig(every=1600, snapshot_every=100_000),
)

GYM = Config(
    preset="gym",
    steps=200_000,
    env=GymConfig(),
    goals=GoalsConfig(kind="diverse", start="own"),
    model=ModelConfig(encoder="auto", channels=(16, 16), prior_units=32, relative="auto"),
    collection=CollectionConfig(
        epsilon=LinearSchedule(1.0, 0.1, 10_000, 80_000),
        planner=PlannerConfig(samples=8, temperature=0.5, gamma=0.7),
    ),
    buffer=BufferConfig(lengths=SegmentLengths(geometric_share=0.5), max_gigabytes=4),
    loop=LoopConfig(replay_ratio=4, min_step_learn=10_000),
    optimiser=OptimiserConfig(1e-3, LinearSchedule(1.0, 0.05, 120_000, 200_000)),
    evaluation=EvaluationConfig(PlannerConfig(samples=8, gamma=0.9, foresight=0.3)),
    evaluators=_evaluators(50_000),
    logging=LoggingConfig(every=3200, snapshot_every=50_000),
)

CONTROL = replace(
    GYM,
    preset="control",
    env=ControlConfig(repeat=2, horizon=50, stack=2),
    goals=GoalsConfig(kind="diverse"),
)

CONTROL_PAPER = replace(
    ATARI_PAPER, preset="control-paper", env=ControlConfig(repeat=1, plain=False, horizon=100)
)

PRESETS = {
    each.preset: each
    for each in (DEBUG, GRIDWORLD, MAZE, ATARI, ATARI_PAPER, CONTROL, CONTROL_PAPER, GYM)
}

"""Named starting points for a run. Flags and config files change any of their settings."""

from dataclasses import replace

from glamor.acting.config import PlannerConfig
from glamor.config.schema import (
    Config,
    EvaluationConfig,
    GoalsConfig,
    LoggingConfig,
    MachineConfig,
)
from glamor.data.config import BufferConfig, SegmentLengths
from glamor.envs.config import AtariConfig, ControlConfig, GridConfig, GymConfig
from glamor.evals.config import (
    CoverageConfig,
    EvaluatorConfig,
    LabelsConfig,
    ReviewConfig,
    VideoConfig,
)
from glamor.models.config import ModelConfig
from glamor.training.config import (
    CollectionConfig,
    ExplorationConfig,
    LinearSchedule,
    LoopConfig,
    MetaConfig,
    OptimiserConfig,
)

META_VISITS = 400
DEPTH = 50  # so that at longer horizons a closed loop costs no more for each step


def _evaluators(every: int, scores_every: int = 0) -> dict[str, EvaluatorConfig]:
    return {
        "labels": LabelsConfig(scores_every or every),
        "video": VideoConfig(every),
        "review": ReviewConfig(every),
        "coverage": CoverageConfig(scores_every or every),
    }


def _beam(width: int, gamma: float, foresight: float = 1) -> PlannerConfig:
    return PlannerConfig(width, gamma=gamma, foresight=foresight, search="beam", depth=DEPTH)


_PATCHES = ModelConfig("patches", (32, 8), inverse_units=64, prior_units=32, relative=True)

GRIDWORLD = Config(
    preset="gridworld",
    steps=8000,
    env=GridConfig(id="open", horizon=10),
    model=ModelConfig(
        features=32, context=64, step_context=16, inverse_units=32, prior_units=16, relative=True
    ),
    collection=CollectionConfig(20, LinearSchedule(1.0, 0.2, 1000, 4000), _beam(2, gamma=0.5)),
    buffer=BufferConfig(100_000, SegmentLengths(0.2, geometric_share=0.9, geometric_mean=2.5)),
    loop=LoopConfig(replay_ratio=8, min_step_learn=200),
    optimiser=OptimiserConfig(1.5e-2, LinearSchedule(1.0, 0.05, 2000, 8000)),
    evaluation=EvaluationConfig(_beam(1, gamma=0.3)),
    evaluators=_evaluators(4000, scores_every=400),
    logging=LoggingConfig(every=400, snapshot_every=2000),
    machine=MachineConfig(precision="fp32", threads=1),
)

DEBUG = Config(
    preset="debug",
    steps=600,
    env=GridConfig(id="open", horizon=10, pixels=True),
    model=ModelConfig("conv", (8,), 32, False, 32, 32, 16, 32, 16),
    buffer=BufferConfig(capacity=100_000),
    loop=LoopConfig(batch_size=32, replay_ratio=2, min_step_learn=200),
    optimiser=OptimiserConfig(3e-3, LinearSchedule(1.0, 0.1, 4000, 8000)),
    collection=CollectionConfig(10, LinearSchedule(1.0, 0.2, 200, 600), planner=PlannerConfig(8)),
    evaluation=EvaluationConfig(PlannerConfig(8)),
    evaluators={
        "labels": LabelsConfig(400),
        "video": VideoConfig(400, episodes=2),
        "review": ReviewConfig(400, episodes=2, retries=1),
    },
    logging=LoggingConfig(every=100, snapshot_every=400),
    machine=MachineConfig(threads=1),
)

MAZE = Config(
    preset="maze",
    steps=80_000,
    env=GridConfig(id="maze", horizon=30, pixels=True),
    model=replace(_PATCHES, channels=(16, 4)),
    # One wrong turn spoils a plan, so it explores only after a plan's end. With half the prior,
    # plans to far goals get much further.
    collection=CollectionConfig(
        16,
        LinearSchedule(1.0, 0.0, 1500, 6000),
        PlannerConfig(32, temperature=0.3, gamma=0.5, prior_weight=0.5, depth=DEPTH),
    ),
    exploration=ExplorationConfig("novel", share=0.75),
    buffer=BufferConfig(100_000, SegmentLengths(geometric_share=0.7)),
    loop=LoopConfig(batch_size=256, replay_ratio=4, min_step_learn=1500),
    optimiser=OptimiserConfig(2e-3, LinearSchedule(1.0, 0.05, 30_000, 80_000), muon_rate=6e-3),
    # A greedy closed loop that is wrong in one cell stays there for ever.
    evaluation=EvaluationConfig(
        PlannerConfig(1, temperature=0.25, gamma=0.6, foresight=0.5, depth=DEPTH, open_samples=32)
    ),
    evaluators=_evaluators(40_000, scores_every=10_000),
    logging=LoggingConfig(every=2400, snapshot_every=20_000),
)

ROOM = replace(
    GRIDWORLD,
    preset="room",
    env=GridConfig(id="open", horizon=10, pixels=True),
    model=replace(GRIDWORLD.model, encoder="patches", channels=(16, 8), features=64),
    collection=CollectionConfig(10, LinearSchedule(1.0, 0.2, 1000, 4000), _beam(2, gamma=0.5)),
    loop=LoopConfig(batch_size=64, replay_ratio=8, min_step_learn=100),
    optimiser=OptimiserConfig(3e-3, LinearSchedule(1.0, 0.05, 2000, 8000)),
)

ATARI = Config(
    preset="atari",
    steps=200_000,
    env=AtariConfig(stack=2),
    goals=GoalsConfig(kind="diverse", train=300, test=128),
    model=replace(_PATCHES, deadline=True),
    collection=CollectionConfig(32, LinearSchedule(1.0, 0.1, 5000, 40_000), _beam(4, gamma=0.99)),
    buffer=BufferConfig(lengths=SegmentLengths(geometric_share=0.9, geometric_mean=5)),
    loop=LoopConfig(batch_size=256, replay_ratio=4, min_step_learn=3200),
    optimiser=OptimiserConfig(3e-3, LinearSchedule(1.0, 0.1, 40_000, 100_000), muon_rate=6e-3),
    evaluation=EvaluationConfig(_beam(1, gamma=0.99)),
    evaluators=_evaluators(200_000, scores_every=50_000),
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
    evaluation=EvaluationConfig(PlannerConfig(samples=8, gamma=0.9, foresight=0.3, depth=DEPTH)),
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
    for each in (DEBUG, GRIDWORLD, ROOM, MAZE, ATARI, ATARI_PAPER, CONTROL, CONTROL_PAPER, GYM)
}


def for_meta(preset: Config) -> Config:
    """A task adapts as the preset's own run would begin, and all tasks together get this long."""
    inner_steps = 2 * preset.loop.min_step_learn
    steps = META_VISITS * inner_steps
    outer_share = LinearSchedule(1.0, 0.1, steps // 2, steps)
    return replace(
        preset,
        steps=steps,
        meta=MetaConfig("batched-reptile", inner_steps=inner_steps, outer_share=outer_share),
        logging=replace(preset.logging, every=steps // 50, snapshot_every=steps // 10),
    )

"""Every setting of a run."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from glamor.acting.config import PlannerConfig
from glamor.config.tracking import WandbConfig
from glamor.data.config import BufferConfig
from glamor.envs.config import EnvConfig, GridConfig, GymConfig
from glamor.envs.gym_settings import Names
from glamor.evals.config import EvaluatorConfig, GoalsName, with_feature_kinds
from glamor.models.config import ModelConfig, OutcomeConfig
from glamor.settings import Settings, setting
from glamor.training.config import (
    CollectionConfig,
    ExplorationConfig,
    LoopConfig,
    MetaConfig,
    OptimiserConfig,
    SB3Config,
)

TRAIN_GOALS, TEST_GOALS = 300, 128
# The settings that most people change. `--help` shows the rest by group, on request.
COMMON = (
    "algo",
    "seed",
    "steps",
    "env.id",
    "env.labels",
    "env.horizon",
    "goals.kind",
    "data.path",
    "model.encoder",
    "loop.batch_size",
    "loop.replay_ratio",
    "optimiser.learning_rate",
    "wandb.mode",
    "wandb.project",
    "machine.device",
)
# Settings that glamor fills in. They are saved with a run, and left out of `--help`.
FILLED_IN = (
    "preset",
    "script",
    "goals.files_checksum",
    "data.checksum",
    "data.counts_updates",
    "parent.path",
    "parent.id",
    "parent.step",
    "parent.experiment",
)


@dataclass(frozen=True)
class GoalsConfig(Settings):
    """Where goals come from, and what counts as reaching one."""

    kind: Literal["listed", "terminal", "diverse", "every", "env"] = setting(
        "listed",
        "Where goals come from: the environment's own list (listed), the ends of random rollouts "
        "(terminal), such ends spread out (diverse), one for every value of the labels (every), "
        "or the environment's resets, with its own test of success (env).",
    )
    parts: Names = setting(
        (), "All that the agent reads of a goal, such as observation.19:22 or a Dict's key."
    )
    train: int = setting(TRAIN_GOALS, "Training goals to generate.", ge=1, le=100_000)
    test: int = setting(
        TEST_GOALS, "Evaluation goals to generate, from other rollouts.", ge=1, le=100_000
    )
    labels: Names = setting((), "The labels that are scored; by default all.")
    tolerances: dict[str, float | Literal["exact"]] = setting(
        {}, "A label's tolerance, in place of the environment's own or the measured one."
    )
    seed: int = setting(0, "Seed of goals, tolerances and evaluation episodes.", ge=0, lt=2**63)
    periods: dict[str, float] = setting(
        {}, "The period of a circular label, such as 6.2832 for an angle."
    )
    start: Literal["independent", "own"] = setting(
        "independent",
        "Where an evaluation episode starts: anywhere, or from its goal's own reset seed.",
    )
    files: dict[GoalsName, str] = setting(
        {}, "A .goals file or a folder of pictures to use as the train or test goals."
    )
    files_checksum: str = setting("", "Checksum of the goal files.")

    def __post_init__(self) -> None:
        if self.kind in ("listed", "every") and (self.train, self.test) != (
            TRAIN_GOALS,
            TEST_GOALS,
        ):
            raise ValueError(
                "train and test count generated goals; set kind to diverse or terminal"
            )
        for name, tolerance in self.tolerances.items():
            if tolerance != "exact" and tolerance <= 0:
                raise ValueError(f"the tolerance of {name} must be greater than 0, or exact")
        for name, period in self.periods.items():
            if period <= 0:
                raise ValueError(f"the period of {name} must be greater than 0")


@dataclass(frozen=True)
class DataConfig(Settings):
    """An offline dataset to learn from."""

    path: str = setting(
        "", "A dataset to learn from: an .npz or HDF5 file, Minari's or a run; --data for short."
    )
    checksum: str = setting("", "Checksum of the dataset.")
    held_out: float = setting(
        0.1, "Share of the dataset's episodes that are held out for validation.", ge=0, lt=1
    )
    online_from: int = setting(
        0, "The step from which the agent collects its own episodes; 0 for never.", ge=0
    )
    mask: str = setting("", "Read only the demonstrations in this mask of a robomimic file.")
    updates: int = setting(
        0, "Gradient updates to train for, in place of steps; a step is then one update.", ge=0
    )
    passes: float = setting(
        0.0, "The updates as passes, each of as many segments as the dataset has steps.", ge=0
    )
    counts_updates: bool = setting(False, "Whether a step of the run is one update.")


@dataclass(frozen=True)
class ParentConfig(Settings):
    """The run that a fine-tuned run starts from."""

    path: str = setting("", "The parent run's folder.")
    id: str = setting("", "The parent run's id.")
    step: int = setting(0, "The step of the parent's snapshot.", ge=0)
    experiment: str = setting("", "A name that all seeds of the parent's experiment share.")
    rehearsal: float = setting(
        0.5,
        "Share of each batch from the parent's data. Unless you give it, it is 0 where the new "
        "environment looks the same and moves differently.",
        ge=0,
        lt=1,
    )


@dataclass(frozen=True)
class EvaluationConfig(Settings):
    """How the agent acts in evaluation."""

    planner: PlannerConfig = setting(PlannerConfig(), "The planner that is evaluated and saved.")
    replan_every: int = setting(1, "Steps between two plans of the closed-loop policy.", ge=1)
    episodes_per_goal: int = setting(
        1,
        "Evaluation episodes for each goal; use several in a stochastic environment.",
        ge=1,
        le=10_000,
    )
    interim_episodes: int = setting(
        0,
        "Episodes of the reference policies, and of evaluations before the last; 0 for all.",
        ge=0,
    )


@dataclass(frozen=True)
class LoggingConfig(Settings):
    """What is written to the run folder, and how often."""

    every: int = setting(1000, "Steps between rows of metrics.jsonl.", ge=1)
    snapshot_every: int = setting(10_000, "Steps between weight snapshots.", ge=1)
    keep_snapshots: int = setting(20, "Beyond this many, snapshots are thinned evenly.", ge=2)
    checkpoint_seconds: float = setting(60.0, "Seconds between checkpoints.", gt=0)
    gradients: bool = setting(False, "Log the gradient and weight norms of each part of the model.")


@dataclass(frozen=True)
class MachineConfig(Settings):
    """The device, precision, threads and worker processes of a launch."""

    device: str = setting("auto", "The device to train on: auto, cpu, cuda or cuda:N.")
    precision: Literal["auto", "bf16", "fp32"] = setting(
        "auto", "Numeric precision; auto is decided at the first launch."
    )
    threads: int = setting(0, "Torch threads; 0 decides at the first launch.", ge=0, le=1024)
    workers: int = setting(
        -1,
        "Processes that step the environments; 0 for none, -1 to decide automatically.",
        ge=-1,
        le=1024,
    )


@dataclass(frozen=True)
class Config(Settings):
    """All settings of a run. It is frozen: change it with `dataclasses.replace`."""

    preset: str = setting("", "The preset that the run started from.")
    script: str = setting("", "The path of the script that defined the run, if one did.")
    algo: str = setting(
        "glamor",
        "The algorithm: glamor, gcsl, dqn-her, ppo, sac-her, td3-her, or your own as module:Name. "
        "Each brings its own defaults.",
    )
    options: dict[str, Any] = setting({}, "The options that your own algorithm declares.")
    seed: int = setting(0, "Seed of the weights, the episodes and the updates.", ge=0, lt=2**63)
    steps: int = setting(10_000, "Environment steps to train for.", ge=1, lt=2**63)
    env: EnvConfig = setting(GridConfig(), "The environment.")
    goals: GoalsConfig = setting(GoalsConfig(), "Goal sets and what counts as reaching one.")
    data: DataConfig = setting(DataConfig(), "An offline dataset to learn from.")
    parent: ParentConfig = setting(
        ParentConfig(), "Fine-tuning: the run whose weights this one starts from."
    )
    model: ModelConfig = setting(ModelConfig(), "The inverse model and its action prior.")
    memory: int = setting(
        0, "Earlier steps that the model remembers, through an LSTM.", ge=0, le=1000
    )
    outcome: OutcomeConfig = setting(
        OutcomeConfig(), "The outcome model, which predicts where a plan leads."
    )
    collection: CollectionConfig = setting(CollectionConfig(), "How episodes are collected.")
    exploration: ExplorationConfig = setting(ExplorationConfig(), "Exploration by novelty.")
    buffer: BufferConfig = setting(
        BufferConfig(), "The replay buffer, and the segments that are drawn from it."
    )
    loop: LoopConfig = setting(LoopConfig(), "Batch size, and how often the model is updated.")
    optimiser: OptimiserConfig = setting(
        OptimiserConfig(), "Learning rates, their schedule, and gradient clipping."
    )
    sb3: SB3Config = setting(SB3Config(), "The baselines from Stable-Baselines3.")
    meta: MetaConfig = setting(MetaConfig(), "Meta-learning, which `glamor meta` switches on.")
    evaluation: EvaluationConfig = setting(EvaluationConfig(), "How the agent acts in evaluation.")
    evaluators: Annotated[dict[str, EvaluatorConfig], BeforeValidator(with_feature_kinds)] = (
        setting({}, "What is evaluated and when, each evaluator under a name of your choice.")
    )
    logging: LoggingConfig = setting(
        LoggingConfig(), "What is written to the run folder, and when."
    )
    wandb: WandbConfig = setting(WandbConfig(), "Logging to Weights & Biases.")
    machine: MachineConfig = setting(
        MachineConfig(), "Device, precision, threads and worker processes."
    )

    def __post_init__(self) -> None:
        if not isinstance(self.algo, str):
            raise ValueError(
                "algo is a name; for a class, call glamor.with_algorithm(config, algo)"
            )

    @property
    def has_env(self) -> bool:
        """Whether the run has an environment. Only one that learns from a dataset may lack it."""
        return bool(self.env.id or not self.data.path or not isinstance(self.env, GymConfig))

    @property
    def collects(self) -> bool:
        return bool(self.data.online_from or not self.data.path)

    @property
    def is_privileged(self) -> bool:
        """Whether its plans are ranked by the outcome model, which learns from the labels."""
        return self.evaluation.planner.rank != "ratio" or self.collection.planner.rank != "ratio"

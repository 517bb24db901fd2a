"""Every setting of a run."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from glamor.acting.config import PlannerConfig
from glamor.config.tracking import WandbConfig
from glamor.data.config import BufferConfig
from glamor.envs.config import EnvConfig, GridConfig, GymConfig, Names
from glamor.evals.config import EvaluatorConfig, GoalsName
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
Algo: TypeAlias = Literal["glamor", "gcsl", "dqn-her", "ppo"]
REWARDED = ("dqn-her", "ppo")  # they get a reward from the labels


@dataclass(frozen=True)
class GoalsConfig(Settings):
    kind: Literal["listed", "terminal", "diverse", "every"] = setting(
        "listed",
        "The environment's own list; ends of random rollouts, any or spread out; "
        "or one for every value that the scored labels take.",
    )
    train: int = setting(TRAIN_GOALS, "Training goals to generate.", ge=1, le=100_000)
    test: int = setting(
        TEST_GOALS, "Evaluation goals to generate, from other rollouts.", ge=1, le=100_000
    )
    labels: Names = setting((), "The labels that are scored; by default all.")
    tolerances: dict[str, float | Literal["exact"]] = setting(
        {}, "Per label, a number or exact, in place of the environment's own or the measured one."
    )
    seed: int = setting(0, "Seed of goals, tolerances and evaluation episodes.", ge=0, lt=2**63)
    periods: dict[str, float] = setting({}, "Per circular label, its period, such as 6.2832.")
    start: Literal["independent", "own"] = setting(
        "independent", "Start a scored episode anywhere, or from its goal's own reset seed."
    )
    files: dict[GoalsName, str] = setting(
        {}, "For train or test, a .goals file or a folder of pictures, in place of new goals."
    )
    files_checksum: str = setting("", "Of those files. It is filled in for you.")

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
    path: str = setting(
        "", "Learn from this .npz file, Minari dataset or run's folder; --data for short."
    )
    checksum: str = setting("", "Of that log. It is filled in for you.")
    held_out: float = setting(0.1, "Share of its episodes that are only scored.", ge=0, lt=1)
    online_from: int = setting(0, "The step from which the agent plays itself; 0 for never.", ge=0)


@dataclass(frozen=True)
class ParentConfig(Settings):
    path: str = setting("", "Its folder. `glamor finetune` fills this in.")
    id: str = setting("", "Its id, likewise.")
    snapshot: int = setting(0, "The step of its snapshot, likewise.", ge=0)
    experiment: str = setting("", "A name that the parent's other seeds share, likewise.")
    rehearsal: float = setting(0.5, "Share of each batch from the parent's data.", ge=0, lt=1)


@dataclass(frozen=True)
class EvaluationConfig(Settings):
    planner: PlannerConfig = setting(PlannerConfig(), "The planner that is evaluated and saved.")
    replan_every: int = setting(1, "Steps between the closed loop's plans.", ge=1)
    episodes_per_goal: int = setting(
        1, "More than one helps in a world of chance.", ge=1, le=10_000
    )


@dataclass(frozen=True)
class LoggingConfig(Settings):
    every: int = setting(1000, "Steps between rows of metrics.jsonl.", ge=1)
    snapshot_every: int = setting(10_000, "Steps between weight snapshots.", ge=1)
    keep_snapshots: int = setting(20, "Beyond this many, snapshots are thinned evenly.", ge=2)
    checkpoint_seconds: float = setting(60.0, "Seconds between checkpoints.", gt=0)
    gradients: bool = setting(False, "Log the gradient and weight norms of each part of the model.")


@dataclass(frozen=True)
class MachineConfig(Settings):
    device: str = setting("auto", "auto, cpu, cuda or cuda:N.")
    precision: Literal["auto", "bf16", "fp32"] = setting("auto", "Settled at the first launch.")
    threads: int = setting(0, "Torch threads; 0 settles it at the first launch.", ge=0, le=1024)
    workers: int = setting(-1, "Environment processes; 0 for none, -1 to choose.", ge=-1, le=1024)


@dataclass(frozen=True)
class Config(Settings):
    preset: str = setting("", "The preset that the run started from.")
    algo: Algo = setting("glamor", "glamor, gcsl, dqn-her or ppo; each brings its own defaults.")
    seed: int = setting(0, "Seed of the weights, the episodes and the updates.", ge=0, lt=2**63)
    steps: int = setting(10_000, "Environment steps to train for.", ge=1, lt=2**63)
    env: EnvConfig = setting(GridConfig(), "The environment.")
    goals: GoalsConfig = setting(GoalsConfig(), "Goal sets and what counts as reaching one.")
    data: DataConfig = setting(DataConfig(), "A log to learn from, in place of playing.")
    parent: ParentConfig = setting(ParentConfig(), "The run whose weights this one starts from.")
    model: ModelConfig = setting(ModelConfig(), "The inverse model and its action prior.")
    memory: int = setting(0, "Earlier steps that a recurrent encoder reads.", ge=0, le=1000)
    outcome: OutcomeConfig = setting(OutcomeConfig(), "A model of what plans lead to.")
    collection: CollectionConfig = setting(CollectionConfig(), "How episodes are collected.")
    exploration: ExplorationConfig = setting(ExplorationConfig(), "Goals from the buffer.")
    buffer: BufferConfig = setting(BufferConfig(), "What is kept and sampled.")
    loop: LoopConfig = setting(LoopConfig(), "How often the model is updated.")
    optimiser: OptimiserConfig = setting(OptimiserConfig(), "How the model is updated.")
    sb3: SB3Config = setting(SB3Config(), "Stable-Baselines3's algorithms.")
    meta: MetaConfig = setting(MetaConfig(), "Meta-learning, which `glamor meta` switches on.")
    evaluation: EvaluationConfig = setting(EvaluationConfig(), "How the agent acts when scored.")
    evaluators: dict[str, EvaluatorConfig] = setting({}, "Evaluators, by a name of your choice.")
    logging: LoggingConfig = setting(
        LoggingConfig(), "What is written to the run folder, and when."
    )
    wandb: WandbConfig = setting(WandbConfig(), "The copy on Weights & Biases.")
    machine: MachineConfig = setting(MachineConfig(), "What the run computes on.")

    @property
    def has_env(self) -> bool:
        """Only a run that learns from a log can do without one."""
        return bool(self.env.id or not self.data.path or not isinstance(self.env, GymConfig))

    @property
    def collects(self) -> bool:
        return bool(self.data.online_from or not self.data.path)

    @property
    def is_privileged(self) -> bool:
        """Whether its plans are ranked by the outcome model, which learns from the labels."""
        return self.evaluation.planner.rank != "ratio" or self.collection.planner.rank != "ratio"

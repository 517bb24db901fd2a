"""The settings of collection, exploration, the loop, the optimiser and meta-learning."""

from dataclasses import dataclass
from typing import Any, Literal

from glamor.acting.config import PlannerConfig
from glamor.plugins import check_choice
from glamor.settings import Settings, setting


@dataclass(frozen=True)
class LinearSchedule(Settings):
    """A value from 0 to 1 that moves linearly between two steps, whatever the run's budget."""

    start: float = setting(1.0, "The value up to `from_step`.", ge=0, le=1)
    end: float = setting(1.0, "The value from `to_step` on.", ge=0, le=1)
    from_step: int = setting(0, "The step at which the value starts to move.", ge=0)
    to_step: int = setting(0, "The step at which the value reaches `end`.", ge=0)

    def __post_init__(self) -> None:
        if self.to_step < self.from_step:
            raise ValueError(
                f"to_step ({self.to_step}) must be at least from_step ({self.from_step})"
            )

    def at(self, env_steps: int) -> float:
        if env_steps >= self.to_step:
            return self.end
        if env_steps <= self.from_step:
            return self.start
        done = (env_steps - self.from_step) / (self.to_step - self.from_step)
        return self.start + done * (self.end - self.start)


@dataclass(frozen=True)
class LoopConfig(Settings):
    """The batch size, and how updates alternate with collection."""

    batch_size: int = setting(128, "Hindsight segments in one update.", ge=1, le=65_536)
    replay_ratio: float = setting(4.0, "Segments trained on per step collected.", gt=0)
    min_step_learn: int = setting(1000, "Steps collected before the first update.", ge=1)


@dataclass(frozen=True)
class OptimiserConfig(Settings):
    """The settings of AdamW and, if it is on, Muon."""

    learning_rate: float = setting(1e-3, "AdamW's learning rate.", gt=0)
    rate_share: LinearSchedule = setting(
        LinearSchedule(), "Learning-rate schedule, as a factor on the rates."
    )
    weight_decay: float = setting(0.01, "AdamW's weight decay.", ge=0)
    max_gradient_norm: float = setting(1.0, "Gradients are clipped to this norm.", gt=0)
    muon_rate: float = setting(
        0.0, "Muon's learning rate for the hidden matrices; 0 leaves them to AdamW.", ge=0
    )


@dataclass(frozen=True)
class CollectionConfig(Settings):
    """How training episodes are collected: the policy, its planner and its random actions."""

    episodes_per_round: int = setting(32, "Episodes collected between updates.", ge=1, le=4096)
    epsilon: LinearSchedule = setting(
        LinearSchedule(1.0, 0.1, 0, 10_000),
        "Share of planned actions that are replaced by random ones.",
    )
    planner: PlannerConfig = setting(PlannerConfig(), "The planner for training episodes.")
    policy: str = setting(
        "open", "The behaviour policy: open (loop), closed (loop), or your own as module:Name."
    )
    replan_every: int = setting(
        1, "Steps between two plans of a closed loop, and between two draws of noise.", ge=1
    )
    noise: float = setting(
        0.3, "Gaussian noise on continuous actions, as a share of half their range.", ge=0
    )

    def __post_init__(self) -> None:
        check_choice("policy", self.policy, ["open", "closed"])


@dataclass(frozen=True)
class ExplorationConfig(Settings):
    """The settings of exploration, which takes training goals from the buffer."""

    goals: Literal["off", "novel", "uniform"] = setting(
        "off", "Use frames from the buffer as training goals: the most novel ones, or random ones."
    )
    share: float = setting(0.5, "Share of episodes whose goal comes from the buffer.", gt=0, le=1)
    candidates: int = setting(
        64, "Each novel goal is the most novel of this many frames.", ge=1, le=10_000
    )
    batch_share: float = setting(
        0.2, "With novel goals, the share of each batch that ends on a novel frame.", ge=0, lt=1
    )


@dataclass(frozen=True)
class MetaConfig(Settings):
    """The settings of meta-learning: its method, its tasks and its outer update."""

    method: Literal["off", "reptile", "batched-reptile", "fomaml", "pooled"] = setting(
        "off", "The meta-learning method; pooled is the baseline, one ordinary run on all tasks."
    )
    family: Literal["controls", "wind", "walls"] = setting(
        "controls", "What differs between the 24 tasks of a grid world."
    )
    tasks: tuple[dict[str, Any], ...] = setting(
        (), "Your own family: for each task, the env settings that it changes.", max_length=1000
    )
    held_out: int = setting(
        4, "Tasks at the end of the list that are only evaluated, never trained on.", ge=1
    )
    inner_steps: int = setting(400, "Environment steps that a task adapts for.", ge=1)
    batch: int = setting(4, "Tasks in one outer step; reptile always has one.", ge=1, le=1024)
    outer_rate: float = setting(3e-3, "Learning rate of the outer Adam.", gt=0)
    outer_share: LinearSchedule = setting(
        LinearSchedule(), "Schedule of the outer (or pooled's) learning rate, as a factor on it."
    )

    @property
    def tasks_per_step(self) -> int:
        return 1 if self.method == "reptile" else self.batch


@dataclass(frozen=True)
class SB3Config(Settings):
    """The settings of the baselines that Stable-Baselines3 trains."""

    gamma: float = setting(0.95, "Discount per step.", gt=0, le=1)
    target_every: int = setting(100, "DQN: updates between copies to the target network.", ge=1)
    tau: float = setting(0.05, "SAC, TD3: share by which target networks follow.", gt=0, le=1)
    action_penalty: float = setting(0.05, "TD3: weight of the squared actions before tanh.", ge=0)
    hindsight_goals: int = setting(4, "DQN, SAC, TD3: hindsight goals for each real one.", ge=1)
    entropy: float = setting(0.01, "PPO: weight of the entropy bonus; SAC: its first value.", ge=0)
    clip: float = setting(0.2, "PPO: how far a probability ratio may move from 1.", gt=0)
    gae_lambda: float = setting(0.95, "PPO: decay of the advantage estimate.", ge=0, le=1)

"""The keys under which evaluations are logged: eval/POLICY_GOALS/NAME."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

REFERENCE_POLICIES = ("random", "idle")  # policies that do not learn, scored beside the agent
MAIN_TRIAL = "closed_test"  # the closed-loop agent on the test goals
SUCCESS = "total_achieved"


@dataclass(frozen=True)
class EvalKey:
    """A key in parts, such as EvalKey("closed_test", "total_achieved"). `str` gives the key."""

    trial: str  # POLICY_GOALS; a policy's name may have underscores, a goal set's may not
    name: str = SUCCESS

    @classmethod
    def parse(cls, key: str) -> Self | None:
        """The parts of `key`, or None if it is not an evaluation's."""
        parts = key.split("/", 2)
        return cls(*parts[1:]) if len(parts) == 3 and parts[0] == "eval" else None

    def __str__(self) -> str:
        return f"eval/{self.trial}/{self.name}"

    @property
    def policy(self) -> str:
        return self.trial.rpartition("_")[0]

    @property
    def goals(self) -> str:
        return self.trial.rpartition("_")[2]

    def for_metric(self, name: str) -> str:
        """The key of another metric of the same trial."""
        return str(replace(self, name=name))

    def for_policy(self, policy: str) -> str:
        """The key of the same metric for another policy on the same goals."""
        return str(replace(self, trial=f"{policy}_{self.goals}"))


def short_key(key: str, trial: str = MAIN_TRIAL) -> str:
    """The metric's name alone if `key` belongs to `trial`, and otherwise the full key."""
    parts = EvalKey.parse(key)
    return parts.name if parts and parts.trial == trial else key


def success_keys(keys: Iterable[str]) -> list[EvalKey]:
    """The success rates among `keys`, in their order."""
    parsed = map(EvalKey.parse, keys)
    return [key for key in parsed if key and key.policy and key.name == SUCCESS]


def main_success_key(keys: Iterable[str]) -> EvalKey | None:
    """The success rate that stands for a run: the main trial's, or else the first by name.

    Reference policies never stand for a run.
    """
    agents = [key for key in success_keys(keys) if key.policy not in REFERENCE_POLICIES]
    return min(agents, key=lambda key: (key.trial != MAIN_TRIAL, key.trial), default=None)

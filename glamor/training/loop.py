"""The one training loop. It is handed its parts and builds none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from glamor.data.progress import Progress
from glamor.data.trajectory import Trajectory
from glamor.interfaces import Buffer, Learner, Saver, TrajectorySource
from glamor.seeds import random_stream
from glamor.training.bookkeeper import Bookkeeper
from glamor.training.config import LoopConfig
from glamor.training.reporter import Reporter
from glamor.training.settings_in_use import check_same_settings, settings_in_use


@dataclass
class BatchTrainGLAMOR:
    """The training loop: collects a round of episodes, then updates up to the replay ratio."""

    source: TrajectorySource
    buffer: Buffer
    learner: Learner
    reporter: Reporter
    config: LoopConfig
    saver: Saver | None = None
    seed: int = 0
    progress: Progress = field(default_factory=Progress)
    count: Callable[[Progress, Sequence[Trajectory]], None] = Progress.count  # after each round

    def __post_init__(self) -> None:
        self._books = Bookkeeper(
            self.progress, self.reporter, self.saver, self._metrics, self.state_dict
        )

    def run(self, total_steps: int) -> None:
        """Train up to the end of the round that reaches `total_steps`, evaluating on the way."""
        books = self._books
        books.start(total_steps)
        while not books.is_finished():
            if self._update_is_due():
                self._update()
            elif books.has_unreported_steps():
                books.report()
            else:
                self._collect()
            books.save_if_due()

    def _update_is_due(self) -> bool:
        steps, config = self.progress.env_steps, self.config
        segments = self.progress.updates * config.batch_size
        has_data = steps >= config.min_step_learn and len(self.buffer) > 0
        return has_data and segments < config.replay_ratio * steps

    def _update(self) -> None:
        with self._books.training():
            with self._books.droppable():
                rng = random_stream(self.seed, "segments", self.progress.updates)
                segments = self.buffer.sample(self.config.batch_size, rng)
            self.learner.update(segments, self.progress)
            self.progress.updates += 1

    def _collect(self) -> None:
        with self._books.training():
            with self._books.droppable():
                trajectories = self.source.collect(self.progress)
            self.buffer.append(trajectories)
            if self.saver:
                self.saver.record(trajectories)
            self.count(self.progress, trajectories)

    def _metrics(self) -> dict[str, float]:
        segments = self.progress.updates * self.config.batch_size
        return {
            **self.learner.take_metrics(),
            **self.source.metrics(self.progress),
            "train/buffer_steps": len(self.buffer),
            "train/replay_ratio": segments / max(self.progress.env_steps, 1),
        }

    def _settings(self) -> dict[str, str]:
        parts = self.config, self.learner, self.buffer, self.source
        return {"seed": str(self.seed), **settings_in_use(*parts)}

    def state_dict(self) -> dict[str, Any]:
        """All state but the buffer, whose episodes the saver already has."""
        learner = self.learner.state_dict()
        return {**self._books.state_dict(), "learner": learner, "settings": self._settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from `state`. A state that was saved under other settings is refused."""
        check_same_settings(state["settings"], self._settings())
        self._books.load_state_dict(state)
        self.learner.load_state_dict(state["learner"])

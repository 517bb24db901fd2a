"""The one training loop. It is handed its parts and builds none."""

from dataclasses import dataclass, field

from glamor.data.progress import Progress
from glamor.interfaces import Buffer, Learner, Saver, TrajectorySource
from glamor.seeds import random_stream
from glamor.training.config import LoopConfig
from glamor.training.reported_loop import ReportedLoop
from glamor.training.reporter import Reporter


@dataclass
class BatchTrainGLAMOR(ReportedLoop):
    """Alternates collecting trajectories with the updates that keep up the replay ratio."""

    source: TrajectorySource
    buffer: Buffer
    learner: Learner
    reporter: Reporter
    config: LoopConfig
    saver: Saver | None = None
    seed: int = 0
    progress: Progress = field(default_factory=Progress)

    def _work(self) -> None:
        if self._update_is_due():
            self._update()
        else:
            self._collect()

    def _update_is_due(self) -> bool:
        steps, config = self.progress.env_steps, self.config
        segments = self.progress.updates * config.batch_size
        has_data = steps >= config.min_step_learn and len(self.buffer) > 0
        return has_data and segments < config.replay_ratio * steps

    def _update(self) -> None:
        with self._droppable():
            rng = random_stream(self.seed, "segments", self.progress.updates)
            segments = self.buffer.sample(self.config.batch_size, rng)
        self.learner.update(segments, self.progress)
        self.progress.updates += 1

    def _collect(self) -> None:
        with self._droppable():
            trajectories = self.source.collect(self.progress)
        self.buffer.append(trajectories)
        if self.saver:
            self.saver.record(trajectories)
        self.progress.env_steps += sum(len(trajectory) for trajectory in trajectories)
        self.progress.episodes += len(trajectories)

    def _metrics(self) -> dict[str, float]:
        segments = self.progress.updates * self.config.batch_size
        return {
            **super()._metrics(),
            **self.source.metrics(self.progress),
            "train/buffer_steps": len(self.buffer),
            "train/replay_ratio": segments / max(self.progress.env_steps, 1),
        }

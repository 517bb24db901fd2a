"""Learn to reach pictured goals by planning with an inverse dynamics model.

The names below are the public ones. They load on first use, so that `--help` and the workers do
not wait for torch.
"""

import importlib
from typing import Any

_PUBLIC = {
    "acting.beam": ["BeamPlanner"],
    "acting.config": ["PlannerConfig"],
    "acting.goal_search": ["every_goal"],
    "acting.goal_sets": ["diverse_goals", "measure_tolerances", "terminal_goals"],
    "acting.one_step": ["OneStepPlanner"],
    "acting.policies": [
        "ClosedLoopPolicy",
        "EpsilonGreedyPolicy",
        "IdlePolicy",
        "OpenLoopPolicy",
        "RandomPolicy",
    ],
    "acting.sampler": ["Episode", "TrajectorySampler"],
    "acting.sampling": ["CrossEntropyPlanner", "SamplingPlanner"],
    "data.buffer": ["FrameBuffer"],
    "data.config": ["BufferConfig", "SegmentLengths"],
    "data.labels": ["EXACT", "Circular"],
    "data.progress": ["Progress"],
    "data.results": ["Picture", "Records", "Video"],
    "data.situation": ["Chunk", "Situations"],
    "data.spaces": ["Spaces"],
    "data.trajectory": ["Goal", "Trajectory"],
    "evals.causes": ["Diagnoser"],
    "evals.label_compare": ["LabelCompareEval"],
    "evals.policy_video": ["PolicyVideoEval"],
    "evals.review": ["ReviewEval"],
    "evals.trial": ["Trial"],
    "models.compute": ["Compute"],
    "models.config": ["ModelConfig"],
    "models.glamor_model": ["GlamorModel"],
    "models.one_step_model": ["OneStepModel"],
    "reports.html_report": ["ReportSink"],
    "runs.checkpoints": ["Checkpoints"],
    "runs.experience": ["Experience"],
    "runs.file_sink": ["FileSink"],
    "runs.folder": ["RunFolder"],
    "runs.snapshots": ["WeightSnapshots", "load"],
    "runs.terminal": ["TerminalSink"],
    "stopping": ["stop_on_signals"],
    "training.collection": ["Collection"],
    "training.exploration": ["NoveltyLearner", "StoredGoals"],
    "training.side_learners": ["Learners"],
    "training.config": [
        "CollectionConfig",
        "ExplorationConfig",
        "LinearSchedule",
        "LoopConfig",
        "OptimiserConfig",
    ],
    "training.learner": ["GlamorLearner"],
    "training.loop": ["BatchTrainGLAMOR"],
    "training.reporter": ["Reporter"],
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'glamor' has no attribute {name!r}")
    return getattr(importlib.import_module(f"glamor.{_MODULES[name]}"), name)

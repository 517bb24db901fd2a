"""The one place that builds a run from its config. Read `build_run` from top to bottom."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from glamor.algorithms.algorithm import LearnerParts
from glamor.algorithms.lookup import algorithm_of
from glamor.config.schema import Config
from glamor.console import say
from glamor.data.buffer import FrameBuffer
from glamor.data.progress import Progress
from glamor.datasets.replay import DatasetCopy
from glamor.evals.novelty_sheet import NoveltySheet
from glamor.interfaces import Buffer, Evaluator, Learner, TrajectorySource
from glamor.models.compute import Compute
from glamor.outcomes.buffer import OutcomeBuffer
from glamor.outcomes.learner import OutcomeLearner
from glamor.outcomes.predictor import OutcomePredictor
from glamor.runner.budget import fitted_to_dataset, import_dataset, replay_of
from glamor.runner.compatibility import check_features, check_labels
from glamor.runner.device import new_buffer, setup_device
from glamor.runner.evaluators import Evaluators, Trials, schedule_of
from glamor.runner.finetune import rehearsal_buffer, retention_evaluator
from glamor.runner.loading import agent_of, new_model
from glamor.runner.offline import probe_run, tolerances_in
from glamor.runner.outcome import calibration_trial, importance_of
from glamor.runner.parent import ParentCopy
from glamor.runner.samplers import make_sampler
from glamor.runner.session import open_reporter, open_run
from glamor.runner.task import NAMES, Task, make_task, task_in
from glamor.runs.checkpoints import Checkpoints
from glamor.runs.experience import Experience
from glamor.runs.folder import RunFolder
from glamor.runs.snapshots import WeightSnapshots, saved_spaces
from glamor.stopping import interruptible
from glamor.training.collection import Collection, SwitchingSource
from glamor.training.exploration import NoveltyLearner, NoveltySampler, StoredGoals
from glamor.training.held_out import HeldOutLosses
from glamor.training.loop import BatchTrainGLAMOR
from glamor.training.mixed_buffer import MixedBuffer
from glamor.training.side_learners import Learners


@contextmanager
def build_run(folder: RunFolder, config: Config) -> Iterator[BatchTrainGLAMOR]:
    """The loop of the run in `folder`, at its last checkpoint if it has one."""
    # Whatever can be refused is refused before the folder is touched.
    check_features(config)
    probe, dataset = probe_run(config, saved_spaces(folder))
    check_labels(config, bool(probe.scored), config.env.id)
    spaces = probe.spaces
    buffer = new_buffer(config, spaces)
    machine, compute = setup_device(config.machine)
    config = replace(config, machine=machine)
    model = new_model(config, spaces, compute)

    with open_run(folder, config, probe, compute), ExitStack() as stack:
        sampler = stack.enter_context(make_sampler(config, probe))
        with interruptible():
            data = DatasetCopy(folder.dataset_directory)
            if config.data.path:
                import_dataset(dataset, data, config, spaces)
                del dataset  # with the arrays that it has read
                config = fitted_to_dataset(config, data, spaces)
                buffer = new_buffer(config, spaces)

            task = Task("", {name: [] for name in NAMES}, {})
            if config.has_env:
                goals = folder.goal_directory
                task = task_in(goals, config.env.id, lambda: make_task(config, probe, sampler))
            check_labels(config, bool(task.tolerances_of("train")), "the training goals")

            predictor = None
            if config.outcome.learn:
                scored = task.tolerances
                if not config.has_env:
                    scored = tolerances_in(data.read("train", 0), config.goals)
                predictor = OutcomePredictor.new(model, config.outcome, scored, compute)
                buffer = OutcomeBuffer(spaces, config.buffer, scored)

            agent = agent_of(model, config.evaluation.planner, compute, predictor)
            trials = Trials(config, task, sampler, agent)
            online = build_online(trials, buffer, compute)
            source, batches, side_learners = online.source, online.batches, online.side_learners

            count: Callable[..., None] = Progress.count
            if config.data.path:
                losses = HeldOutLosses(data.held_out(), config.buffer, model, compute)
                replay, switch = replay_of(data, config, spaces, losses), config.data.online_from
                count = replay.count
                source = SwitchingSource(replay, source, switch) if switch else replay

            held_out = next(data.held_out(), []) if predictor and not config.has_env else ()
            importance = importance_of(trials, held_out)
            evaluators: dict[str, Evaluator] = Evaluators(
                trials,
                probe.action_names,
                lambda: buffer,
                Experience(folder, buffer.capacity).labels,
                importance.uncontrolled if importance else dict,
            ).all()
            if online.novelty_sheet:
                evaluators["novelty sheet"] = online.novelty_sheet

            if predictor and isinstance(buffer, OutcomeBuffer):
                from glamor.evals.outcome_eval import OutcomeEval

                rate_share = config.optimiser.rate_share
                side_learners["outcome"] = OutcomeLearner(
                    predictor, buffer, rate_share, config.seed
                )
                if importance and (every := schedule_of("outcome", config)):
                    trial = calibration_trial(trials)
                    evaluators["outcome model"] = OutcomeEval(predictor, importance, trial, every)

            if config.parent.path:
                parent = ParentCopy.of(folder, config.parent)
                model.load_arrays(parent.weights())
                if config.parent.rehearsal:
                    rehearsed = rehearsal_buffer(parent, config, spaces)
                    batches = MixedBuffer(batches, rehearsed.sample, config.parent.rehearsal)
                if retention := retention_evaluator(parent, trials, folder, stack):
                    evaluators["retention"] = retention

            evaluators["weight snapshots"] = WeightSnapshots(
                model,
                config.evaluation.planner,
                config.logging.snapshot_every,
                {"outcome": predictor.weights} if predictor else {},
            )
            checkpoints = Checkpoints(folder, buffer, config.logging.checkpoint_seconds)
            state = checkpoints.restore(say, data.loaded_files())
            if state and config.data.counts_updates:  # the schedule follows a changed budget
                state["settings"].pop("OptimiserConfig.rate_share", None)

        reporter = stack.enter_context(open_reporter(folder, config, evaluators, state))
        learner = Learners(online.learner, side_learners)
        loop = BatchTrainGLAMOR(
            source, batches, learner, reporter, config.loop, checkpoints, config.seed, count=count
        )
        if state:
            loop.load_state_dict(state)
        yield loop


@dataclass(frozen=True)
class Online:
    """The parts that learn from the agent's own play. Meta-learning builds them for each task."""

    source: TrajectorySource
    batches: Buffer
    learner: Learner
    side_learners: dict[str, Learner]
    novelty_sheet: NoveltySheet | None = None


def build_online(
    trials: Trials, buffer: Buffer, compute: Compute, kind: Callable[..., Collection] = Collection
) -> Online:
    config, model, task = trials.config, trials.agent.model, trials.task
    collection = config.collection
    policy = trials.policy(collection.policy, collection.planner, collection.replan_every)
    source = kind(trials.sampler, policy, task.goals["train"], collection, config.seed)
    parts = LearnerParts(config, model, buffer, compute, task.tolerances_of("train"), source.goal)
    learner = algorithm_of(config).make_learner(parts)
    if config.exploration.goals == "off" or not config.collects:
        return Online(source, buffer, learner, {})

    assert isinstance(buffer, FrameBuffer)  # `check_buffer` has refused any other
    if config.exploration.goals == "uniform":
        goals = StoredGoals(buffer, config.exploration, None, config.seed)
        return Online(replace(source, other_goals=goals), buffer, learner, {})

    side = NoveltyLearner(model, compute)
    goals = StoredGoals(buffer, config.exploration, side.novelty, config.seed)
    novel = NoveltySampler(buffer, side.novelty)
    batches = MixedBuffer(buffer, novel.sample, config.exploration.batch_share)
    every = schedule_of("novelty", config)
    sheet = NoveltySheet(buffer, side.novelty, every) if every else None
    return Online(replace(source, other_goals=goals), batches, learner, {"novelty": side}, sheet)

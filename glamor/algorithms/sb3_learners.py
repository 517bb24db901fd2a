"""Stable-Baselines3's algorithms, as learners in the one loop.

Buffers, losses and optimisers are the library's; collection, evaluation and checkpoints glamor's.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3 import DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.buffers import DictRolloutBuffer
from stable_baselines3.common.logger import Logger

from glamor.algorithms.algorithm import LearnerParts
from glamor.algorithms.episode_queue import EpisodeQueue
from glamor.algorithms.sb3_task import ModelFeatures, RewardedTask, Transitions, copy_of
from glamor.data.progress import Progress
from glamor.data.trajectory import Array
from glamor.models.arrays import as_arrays, as_tensors
from glamor.models.goal_model import GoalModel
from glamor.models.one_step_model import OneStepModel
from glamor.seeds import draw_seed
from glamor.training.running_means import RunningMeans, check_finite


class _Learner(ABC):
    """The base of the learners that wrap a Stable-Baselines3 algorithm."""

    LOSSES: ClassVar[dict[str, str]]  # from glamor's name of each loss to the library's

    def __init__(self, parts: LearnerParts) -> None:
        model, queue, config, compute = parts.model, parts.buffer, parts.config, parts.compute
        assert isinstance(model, OneStepModel)
        assert isinstance(queue, EpisodeQueue)
        task = RewardedTask(model.spaces, parts.tolerances, config.sb3, parts.goal_of)
        loop, optimiser = config.loop, config.optimiser
        self._model, self._task, self._queue = model, task, queue
        self._loop, self._optimiser, self._compute = loop, optimiser, compute
        self._rate = optimiser.learning_rate
        self._means = RunningMeans()
        self._episodes = 0  # collected by the last update
        policy = {
            "features_extractor_class": ModelFeatures,
            "features_extractor_kwargs": {"model": model, "compute": compute},
            "net_arch": [],
            "optimizer_kwargs": {"fused": True},
        }
        with model.randomness("head"):
            self._sb3 = self._build(
                policy="MultiInputPolicy",
                env=task,
                learning_rate=lambda _: self._rate,
                gamma=task.config.gamma,
                policy_kwargs=policy,
                device=compute.device,
            )
        self._sb3.set_logger(Logger(None, []))

    @abstractmethod
    def _build(self, **common: Any) -> Any:
        """The algorithm, with its last layer made the model's head."""

    @abstractmethod
    def _learn(self, episodes: list[Transitions], progress: Progress) -> None:
        """Train with the newest `episodes`, which after a resume are all that the buffer had."""

    def _optimisers(self) -> dict[str, torch.optim.Optimizer]:
        """Each optimiser, by its key in a checkpoint."""
        return {"adam": self._sb3.policy.optimizer}

    def update(self, rng: np.random.Generator, progress: Progress) -> None:
        taken = self._queue.take()
        numbered = enumerate(taken, progress.episodes - len(taken))
        episodes = [self._task.transitions(each, number) for number, each in numbered]
        if new := progress.episodes - self._episodes:  # after a resume, `taken` has older ones too
            frames = np.concatenate([each.frames for each in taken[-new:]])
            if progress.updates == 0:
                frames = frames[rng.integers(len(frames), size=2 * self._loop.batch_size)]
            batch = self._compute.tensor(frames)
            self._model.normaliser.observe(batch, updates=progress.updates, every=1)
        optimiser = self._optimiser
        self._rate = optimiser.learning_rate * optimiser.rate_share.at(progress.env_steps)
        np.random.seed(draw_seed(rng))  # the library's buffers draw from the global generator
        with self._model.randomness("update", progress.updates):
            self._learn(episodes, progress)
        self._episodes = progress.episodes

    def _train(self, *arguments: int) -> None:
        self._sb3.train(*arguments)
        logged = self._sb3.logger.name_to_value
        losses = {f"train/{x}": logged.pop(f"train/{y}", None) for x, y in self.LOSSES.items()}
        self._means.add({name: float(x) for name, x in losses.items() if x is not None})

    def take_metrics(self) -> dict[str, float]:
        return self._means.take()

    def state_dict(self) -> dict[str, Any]:
        policy = self._sb3.policy
        check_finite("a weight", *policy.parameters())
        adams = {
            key: {str(number): as_arrays(x) for number, x in adam.state_dict()["state"].items()}
            for key, adam in self._optimisers().items()
        }
        return {
            "policy": as_arrays(policy.state_dict()),
            **adams,
            "means": self._means.state_dict(),
            "episodes": self._episodes,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._sb3.policy.load_state_dict(as_tensors(state["policy"]))
        for key, adam in self._optimisers().items():
            saved = {int(number): as_tensors(each) for number, each in state[key].items()}
            adam.load_state_dict(adam.state_dict() | {"state": saved})
        self._means.load_state_dict(state["means"])
        self._episodes = state["episodes"]


class _ReplayLearner(_Learner):
    """The base of the learners with hindsight replay: one gradient step for each update."""

    def _replay(self) -> dict[str, Any]:
        return {
            "buffer_size": self._queue.size,
            "replay_buffer_class": HerReplayBuffer,
            "replay_buffer_kwargs": {"n_sampled_goal": self._task.config.hindsight_goals},
        }

    def _learn(self, episodes: list[Transitions], progress: Progress) -> None:
        replay = self._sb3.replay_buffer
        if episodes:
            # A step's place in the ring follows from its number, so a resume samples as before.
            first = progress.env_steps - sum(len(each.actions) for each in episodes)
            replay.pos = replay._current_ep_start[0] = first % replay.buffer_size
        for episode in episodes:
            for step, reward in enumerate(episode.rewards):
                is_last = step == len(episode.rewards) - 1
                before, after = (_at(episode, each) for each in (step, step + 1))
                info = {"TimeLimit.truncated": is_last and not episode.terminated}
                replay.add(before, after, episode.actions[[step]], reward, [is_last], [info])
        self._sb3._n_updates = progress.updates  # by which TD3 trains its actor every other time
        self._train(1, self._loop.batch_size)


class DqnLearner(_ReplayLearner):
    LOSSES: ClassVar[dict[str, str]] = {"value_loss": "loss"}

    def _build(self, **common: Any) -> DQN:
        dqn = DQN(max_grad_norm=self._optimiser.max_gradient_norm, **self._replay(), **common)
        self._model.head = dqn.policy.get_submodule("q_net.q_net.0")  # type: ignore[assignment]
        # The library gave both networks the same model, so the target needs a copy.
        dqn.q_net_target = dqn.policy.q_net_target = copy.deepcopy(dqn.q_net).eval()
        return dqn

    def _learn(self, episodes: list[Transitions], progress: Progress) -> None:
        if progress.updates % self._task.config.target_every == 0:
            self._sb3.q_net_target.load_state_dict(self._sb3.q_net.state_dict())
        super()._learn(episodes, progress)


class _ActorCriticLearner(_ReplayLearner):
    """The model is the actor. A critic is an MLP on the action and on copies of the encoders."""

    LOSSES: ClassVar[dict[str, str]] = {"policy_loss": "actor_loss", "value_loss": "critic_loss"}

    def _arguments(self, common: dict[str, Any], *actors: GoalModel) -> dict[str, Any]:
        model, config = self._model, self._model.config
        # The library makes the features of its actors first, then the critics' and their target's.
        models = [*actors, *(copy_of(model, "mixer", "head", "log_std") for _ in range(2))]
        common["policy_kwargs"] |= {
            "features_extractor_class": lambda x: ModelFeatures(x, models.pop(0), self._compute),
            "features_extractor_kwargs": {},
            "net_arch": {"pi": [], "qf": [config.mixer_hidden, config.context]},
        }
        return {"tau": self._task.config.tau, **self._replay(), **common}

    def _optimisers(self) -> dict[str, torch.optim.Optimizer]:
        sb3 = self._sb3
        adams = {"adam": sb3.actor.optimizer, "critic_adam": sb3.critic.optimizer}
        tuner = getattr(sb3, "ent_coef_optimizer", None)
        return adams | {"entropy_adam": tuner} if tuner else adams


class SacLearner(_ActorCriticLearner):
    def _build(self, **common: Any) -> SAC:
        model, entropy = self._model, self._task.config.entropy
        sac = SAC(ent_coef=entropy and f"auto_{entropy}", **self._arguments(common, model))
        model.head, model.log_std = sac.actor.mu, sac.actor.log_std  # type: ignore[assignment]
        sac.policy.register_buffer("log_ent_coef", sac.log_ent_coef)  # so that it is saved
        return sac


class Td3Learner(_ActorCriticLearner):
    def _build(self, **common: Any) -> TD3:
        model, target = self._model, copy_of(self._model)
        td3 = TD3(**self._arguments(common, model, target))
        model.head, target.head = td3.actor.mu[0], td3.actor_target.mu[0]  # type: ignore[assignment]
        model.head.register_forward_hook(self._penalise)
        return td3

    def _penalise(self, _head: object, _inputs: object, raw: torch.Tensor) -> None:
        """Add the squares of the actions before tanh to the actor's loss.

        Without that, the untrained critic can drive an action to its bound, where it stays.
        """
        if raw.requires_grad:
            slope = 2 * self._task.config.action_penalty * raw.detach() / len(raw)
            raw.register_hook(lambda gradient: gradient + slope)


class PpoLearner(_Learner):
    """PPO: the first update after a round does all its epochs, as many as the replay ratio."""

    LOSSES: ClassVar[dict[str, str]] = {
        "policy_loss": "policy_gradient_loss",
        "value_loss": "value_loss",
    }

    def _build(self, **common: Any) -> PPO:
        config, batch_size = self._task.config, max(self._loop.batch_size, 2)
        # Orthogonal initialisation would overwrite a pretrained encoder, so only the head gets it.
        common["policy_kwargs"]["ortho_init"] = False
        # PPO's own default, which is lost once the optimiser is given any other argument.
        common["policy_kwargs"]["optimizer_kwargs"]["eps"] = 1e-5
        ppo = PPO(
            n_steps=batch_size,  # of a buffer that each round replaces
            batch_size=batch_size,
            n_epochs=math.ceil(self._loop.replay_ratio),
            clip_range=config.clip,
            ent_coef=config.entropy,
            max_grad_norm=self._optimiser.max_gradient_norm,
            **common,
        )
        ppo.policy.init_weights(ppo.policy.action_net, gain=0.01)
        self._model.head = ppo.policy.action_net  # type: ignore[assignment]
        return ppo

    def _learn(self, episodes: list[Transitions], progress: Progress) -> None:
        if (new := progress.episodes - self._episodes) == 0:
            return
        ppo, config = self._sb3, self._task.config
        # A stored episode that was not finite comes back without steps.
        if not (episodes := [each for each in episodes[-new:] if len(each.actions)]):
            return
        ppo.rollout_buffer = rollouts = DictRolloutBuffer(
            sum(len(each.actions) for each in episodes),
            ppo.observation_space,
            ppo.action_space,
            ppo.device,
            config.gae_lambda,
            config.gamma,
        )
        ppo.policy.set_training_mode(False)
        for episode in episodes:
            observations = {
                k: self._compute.tensor(x.copy()) for k, x in episode.observations.items()
            }
            actions = self._compute.tensor(np.append(episode.actions, 0))
            with torch.no_grad():
                values, log_probs, _ = ppo.policy.evaluate_actions(observations, actions)
            rewards = episode.rewards.copy()
            rewards[-1] += (not episode.terminated) * config.gamma * values[-1].item()
            for step, reward in enumerate(rewards):
                action, start = episode.actions[[step]], np.array([step == 0])
                rollouts.add(
                    _at(episode, step), action, reward, start, values[step], log_probs[step]
                )
        rollouts.compute_returns_and_advantage(torch.zeros(1), dones=np.array([True]))
        self._train()


def _at(episode: Transitions, step: int) -> dict[str, Array]:
    return {key: values[step] for key, values in episode.observations.items()}

"""GCSL, contrastive RL, SAC, TD3 and a user's own algorithm, with continuous actions."""

import json
from dataclasses import dataclass, replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from scipy.stats import norm

import glamor
from glamor.algorithms.episode_queue import EpisodeQueue
from glamor.experiments.contrastive_rl import ContrastiveRL
from glamor.stopping import Stopped
from glamor.training.loop import BatchTrainGLAMOR
from tests.running import QUIET, SCORES_ONLY, assert_same_run, glamor_here, train_here
from tests.worlds import CPU

HERE = "tests.algorithms.test_continuous_baselines"
CONTRASTIVE = "glamor.experiments.contrastive_rl:ContrastiveRL"
LOW, HIGH = np.float32([10, -0.1]), np.float32([14, 0.1])
SUCCESS = "eval/closed_test/total_achieved"


class Point(gymnasium.Env):
    """A point in a square far from the origin. Steps of -0.3, 0 and 0.3 miss most goals."""

    observation_space = Box(99, 102, (2,))
    action_space = Box(LOW, HIGH)
    tolerances = dict.fromkeys("xy", 0.07)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.random(2)
        return self.observe()

    def step(self, action):
        assert self.action_space.contains(action)
        self.place = (self.place + 0.6 * ((action - LOW) / (HIGH - LOW) - 0.5)).clip(0, 1)
        seen, info = self.observe()
        return seen, 0.0, False, False, info

    def observe(self):
        return np.float32(100 + self.place), {"labels": dict(zip("xy", self.place, strict=True))}


def on_the_point(algo, steps):
    flags = f"""--algo {algo} --steps {steps} --env.id {HERE}:Point --env.horizon 8 --env.hold 1
        --goals.kind terminal --goals.train 50 --goals.test 40 --goals.start independent
        --model.encoder none --model.mixer-hidden 64 --model.context 64 --loop.batch-size 64
        --loop.min-step-learn 200 --collection.episodes-per-round 10 --optimiser.learning-rate 3e-3
        --collection.epsilon.from-step 200 --collection.epsilon.to-step 1000
        --buffer.lengths.geometric-share 1 --buffer.lengths.geometric-mean 2
        --optimiser.rate-share.from-step 1000 --optimiser.rate-share.to-step 2000
        --machine.precision fp32 --machine.threads 1 --evaluators.coverage.kind off"""
    return [*flags.split(), *SCORES_ONLY]


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["gcsl", CONTRASTIVE, "sac-her", "td3-her"])
def test_it_learns_to_stay_on_a_point_and_loads_and_is_scored_again(tmp_path, capsys, algo):
    flags = on_the_point(algo, 2000)
    if algo == CONTRASTIVE:  # so that only the critic can have taught the actor
        flags += ["--options.cloning", 0]
    row = train_here("gym", tmp_path, *flags, "--loop.replay-ratio", 24).rows()[-1]
    assert row[SUCCESS] >= 0.9 > 0.2 > row["eval/random_test/total_achieved"]
    agent = glamor.load(tmp_path, algo=ContrastiveRL if algo == CONTRASTIVE else None)
    right, down = agent.act([100.2, 100.8], [100.8, 100.2])
    assert 12.5 < right <= 14
    assert -0.1001 < down < -0.025
    capsys.readouterr()
    assert glamor_here("eval", tmp_path, "--json") == 0
    assert json.loads(capsys.readouterr().out)["total_achieved"] == row[SUCCESS]


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["gcsl", CONTRASTIVE, "sac-her", "td3-her"])
def test_a_run_that_is_stopped_between_updates_ends_as_an_unbroken_one(tmp_path, monkeypatch, algo):
    flags = "--env.stack 2 --buffer.capacity 133 --loop.replay-ratio 5 --logging.every 80"
    flags = [*on_the_point(algo, 480), *flags.split(), "--model.encoder", "mlp", "--goals.test", 4]
    train_here("gym", tmp_path / "unbroken", *flags)
    update, stops = BatchTrainGLAMOR._update, [3, 26]  # TD3 trains its actor at every other one

    def stopping(loop):
        if stops and loop.progress.updates == stops[0]:
            stops.pop(0)
            loop.saver.save(loop.state_dict())
            raise Stopped(2)
        update(loop)

    monkeypatch.setattr(BatchTrainGLAMOR, "_update", stopping)
    assert glamor_here("train", "gym", "--run-dir", tmp_path / "run", *QUIET, *flags) == 130
    assert [glamor_here("resume", tmp_path / "run") for _ in range(2)] == [130, 0]
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


def new_model(algorithm):
    config = glamor.with_algorithm(glamor.preset("gym"), algorithm)
    spaces = glamor.Spaces.of(Point(), horizon=8).with_continuous_actions()
    return config, algorithm.make_model(config, spaces, None)


def random_batch(lengths):
    rng, count = np.random.default_rng(0), len(lengths)
    states, goals = torch.tensor(rng.normal(size=(2, count, 2)), dtype=torch.float32)
    actions = torch.tensor(rng.uniform(LOW, HIGH, (count, 8, 2)), dtype=torch.float32)
    ones = torch.ones(count)
    return glamor.Batch(states[:, None], goals, actions, torch.tensor(lengths), ones, ones.bool())


@torch.no_grad()
def test_gcsls_loss_is_the_density_of_the_gaussian_that_it_draws_from():
    _, model = new_model(glamor.GCSL())
    model.log_std.weight.normal_(0, 0.1)
    batch = random_batch([1, 0, 5])
    features = model(batch.states, batch.goals)
    mean, above = (model.draw_action(features, torch.full((3, 2), x)) for x in (0.0, 1.0))
    scaled = 2 * (batch.actions[:, 0].numpy() - LOW) / (HIGH - LOW) - 1
    expected = -norm.logpdf(scaled, mean, above - mean).sum(1)[[0, 2]].mean()
    assert model.batch_losses(batch)["policy_loss"].item() == pytest.approx(expected, 1e-5)


def test_contrastive_rls_actor_is_scored_by_the_critic_and_leaves_its_heads_alone():
    _, model = new_model(ContrastiveRL())
    batch = random_batch([1, 2, 3])
    (loss := model.batch_losses(batch)["actor_loss"]).backward()
    assert model.head.weight.grad.any()
    assert all(x.grad is None for x in [*model.moves.parameters(), *model.psi.parameters()])
    features = model(batch.states, batch.goals)
    move = model.moves(torch.cat([features.state, model.draw_action(features, 0)], 1))
    gap = model.psi(features.state) + 0.3 * move - model.psi(features.goal)
    torch.testing.assert_close(loss, gap.norm(dim=1).mean())
    assert model.loss_weights == {"actor_loss": 0.95, "cloning_loss": 0.05}


def test_contrastive_rl_reads_a_goals_parts_and_nothing_of_its_state():
    config, model = new_model(algorithm := ContrastiveRL())
    config = replace(config, model=replace(config.model, relative="vector"))
    spaces = replace(model.spaces, goal_parts=("observation.0:1",))
    model, batch = algorithm.make_model(config, spaces, None), random_batch([1, 1, 1])
    goals = torch.tensor([[1.0, 2], [1, 3], [0, 3]])
    first, same_part, other_part = model(batch.states, goals).goal
    torch.testing.assert_close(first, same_part)
    assert not torch.allclose(first, other_part)


@pytest.mark.parametrize("algorithm", [glamor.SACHER(), glamor.TD3HER()], ids=["sac", "td3"])
def test_the_model_is_the_librarys_actor_and_no_network_shares_weights(algorithm):
    config, model = new_model(algorithm)
    parts = glamor.LearnerParts(config, model, EpisodeQueue(20), CPU, {"x": 0.1}, None)
    policy = algorithm.make_learner(parts)._sb3.policy
    networks = [{id(x) for x in each.parameters()} for each in policy.children()]
    assert len(networks) >= 3
    assert sum(map(len, networks)) == len(set().union(*networks))

    batch = random_batch([1] * 5)
    model.normaliser.fit(3 * batch.goals)
    seen = {"observation": batch.states[:, 0], "desired_goal": batch.goals}
    torch.manual_seed(0)
    noise = torch.randn(5, 2) * config.collection.planner.temperature
    torch.manual_seed(0)
    own = model.draw_action(model(batch.states, batch.goals), noise)
    torch.testing.assert_close(policy.actor(seen), own)
    features = model(batch.states, batch.goals)
    for critic in (policy.critic, policy.critic_target):
        torch.testing.assert_close(critic.features_extractor(seen), torch.cat(features[:2], 1))


def test_td3s_actor_pays_for_the_squares_of_its_actions_before_tanh():
    config, model = new_model(algorithm := glamor.TD3HER())
    parts = glamor.LearnerParts(config, model, EpisodeQueue(20), CPU, {"x": 0.1}, None)
    actor = algorithm.make_learner(parts)._sb3.actor
    batch = random_batch([1] * 5)
    actor({"observation": batch.states[:, 0], "desired_goal": batch.goals}).mean().backward()
    raw = model(batch.states, batch.goals).context @ model.head.weight.T + model.head.bias
    loss = raw.tanh().mean() + config.sb3.action_penalty * raw.square().sum(1).mean()
    torch.testing.assert_close(model.head.bias.grad, *torch.autograd.grad(loss, model.head.bias))


class Steady(glamor.GoalModel):
    def add_heads(self):
        self.weight = torch.nn.Parameter(torch.zeros(()))

    def losses(self, batch, features):
        return {"some_loss": self.weight.square()}

    def action_scores(self, features):
        return torch.arange(9.0).expand(len(features.context), 9)


class SteadyActor(Steady):
    def draw_action(self, features, noise):
        return torch.tensor([0.5, -7]) + noise


@dataclass(frozen=True)
class Binned(glamor.Algorithm):
    model = Steady


@dataclass(frozen=True)
class Continuous(glamor.Algorithm):
    model = SteadyActor
    continuous_actions = True


@pytest.mark.parametrize(("algo", "action"), [(Binned, [14, 0.1]), (Continuous, [13, -0.1])])
def test_a_users_algorithm_gets_real_actions_only_if_it_declares_them(tmp_path, algo, action):
    train_here("gym", tmp_path, *on_the_point(f"{HERE}:{algo.__name__}", 1), "--goals.test", 2)
    agent = glamor.load(tmp_path, algo=algo)
    assert agent.model.spaces.is_continuous == algo.continuous_actions
    np.testing.assert_allclose(agent.act([100, 100], [101, 101]), action)


def test_the_temperature_scales_the_noise_that_each_episode_draws():
    _, model = new_model(Continuous())
    planner = glamor.OneStepPlanner(model, glamor.PlannerConfig(temperature=0.1), CPU)
    view = np.zeros((1, 2), np.float32), np.zeros(2, np.float32)
    rngs = [np.random.default_rng(seed % 500) for seed in range(1000)]
    first = np.concatenate(planner.plan(glamor.Situations.of([view] * 1000, 8, rngs)))[:, 0]
    assert (first[:500] == first[500:]).all()
    assert (first.mean(), first.std()) == pytest.approx((13, 0.2), abs=0.03)


def test_a_model_that_cannot_draw_actions_is_refused_by_the_methods_name():
    model = Steady(new_model(Continuous())[1].spaces, glamor.ModelConfig())
    with pytest.raises(glamor.BadInput, match="needs draw_action, and Steady has none"):
        Continuous().make_planner(model, glamor.PlannerConfig(), CPU, None)


@pytest.mark.parametrize(
    "command",
    [
        ["train", "gridworld", "--algo", "sac-her", "--run-dir"],
        ["train", "gym", *on_the_point("td3-her", 1), "--env.bins", 3, "--run-dir"],
        ["sweep", "debug", "--algo", "gcsl,td3-her", "--out"],
    ],
)
def test_sac_and_td3_refuse_discrete_actions_before_any_run(tmp_path, capsys, command):
    assert glamor_here(*command, tmp_path / "run") == 2
    assert "-her needs continuous actions" in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.rglob("config.toml"))


@pytest.mark.parametrize("algo", ["dqn-her", "ppo"])
def test_dqn_and_ppo_round_a_box(tmp_path, algo):
    flags = ["--algo", algo, "--steps", 80, "--env.id", f"{HERE}:Point", "--env.horizon", 8]
    train_here("gym", tmp_path, *flags, "--goals.train", 2, "--goals.test", 2, *SCORES_ONLY)
    assert glamor.load(tmp_path).act([100, 100], [101, 101])[0] in (10, 12, 14)

"""What a user's encoder and evaluator can ask for, and when features' evaluators run."""

import json

import numpy as np
import pytest
import torch
from torch import nn

import glamor
from tests.running import SCORES_ONLY, final_weights, glamor_here, train_here
from tests.worlds import assert_only_the_encoders_stay_fixed


class Pretrained(nn.Module):
    """A frozen backbone with BatchNorm, under a head that learns."""

    raw_input = True

    def __init__(self, shape, features, width=8):
        super().__init__()
        layers = nn.Flatten(), nn.Linear(np.prod(shape), width), nn.BatchNorm1d(width)
        self.backbone = nn.Sequential(*layers).requires_grad_(False)
        self.head = nn.Sequential(nn.Linear(width, features), nn.BatchNorm1d(features))
        self.register_buffer("brightest", torch.zeros(()))

    def forward(self, frames):
        self.brightest.copy_(frames.max())
        return self.head(self.backbone(frames / 255))


@pytest.mark.parametrize("algo", ["glamor", "ppo"])
def test_an_encoder_takes_options_gets_raw_pixels_and_stays_frozen(tmp_path, algo):
    flags = ("--model.encoder", f"{__name__}:Pretrained", "--model.encoder-options.width", 5)
    train_here("debug", tmp_path, *SCORES_ONLY, *flags, "--algo", algo, "--steps", 300)
    first, last = (
        glamor.load(tmp_path, step, encoder=Pretrained).model.state_encoder for step in (0, 300)
    )
    assert last.backbone[1].out_features == 5
    assert last.brightest == 242  # the floor's blue
    torch.testing.assert_close(
        last.backbone.state_dict(), first.backbone.state_dict(), rtol=0, atol=0
    )
    assert not torch.equal(last.head[1].running_mean, first.head[1].running_mean)


class Inspector:
    def __init__(self, trial, every, model, buffer, factor=1):
        self.model, self.buffer, self.factor = model, buffer, factor

    def evaluate(self, moment):
        size = self.model.mixer[0].weight.norm().item()
        return {"mine/steps": self.factor * len(self.buffer), "mine/size": size}


class Prober:
    def __init__(self, trial, every, model, buffer):
        self.model, self.buffer = model, buffer

    def evaluate(self, moment):
        if not len(self.buffer):
            return {}
        segments = self.buffer.sample(8, np.random.default_rng(0))
        batch = glamor.Batch.of(segments, glamor.Compute.choose("cpu"))
        return {"mine/loss": self.model.batch_losses(batch)["inverse_loss"].item()}


def test_an_evaluator_that_runs_the_model_changes_no_weight(tmp_path):
    flags = (*SCORES_ONLY, "--steps", 400, "--model.encoder", f"{__name__}:Pretrained")
    probe = ("--evaluators.mine.kind", f"{__name__}:Prober", "--evaluators.mine.every", 100)
    plain = train_here("debug", tmp_path / "plain", *flags)
    probed = train_here("debug", tmp_path / "probed", *flags, *probe)
    assert "mine/loss" in probed.rows()[-1]
    assert final_weights(probed.path) == final_weights(plain.path)


def test_an_evaluator_gets_the_model_and_the_buffer_of_its_step(tmp_path, capsys):
    flags = f"--evaluators.mine.kind {__name__}:Inspector --evaluators.mine.options.factor 2"
    folder = train_here(
        "debug", tmp_path, *SCORES_ONLY, *flags.split(), "--evaluators.mine.every", 400
    )
    rows = {row["env_steps"]: row for row in folder.rows() if "mine/steps" in row}
    assert {step: row["mine/steps"] for step, row in rows.items()} == {0: 0, 400: 800, 600: 1200}
    capsys.readouterr()
    assert glamor_here("eval", tmp_path, "--step", 400, "--json") == 0
    again = json.loads(capsys.readouterr().out)
    assert again["mine/steps"] == 800
    assert again["mine/size"] == rows[400]["mine/size"] != rows[600]["mine/size"]


@pytest.mark.parametrize(
    ("flags", "steps"),
    [("", [400, 600]), ("every 300", [300, 600]), ("kind off", [])],
)
def test_a_features_evaluator_is_scheduled_like_any_other(tmp_path, flags, steps):
    given = f"--evaluators.novelty.{flags}".split() if flags else ()
    folder = train_here("debug", tmp_path, *SCORES_ONLY, "--exploration.goals", "novel", *given)
    assert [row["env_steps"] for row in folder.rows() if "novelty/least_to_most" in row] == steps


def test_glamor_trains_all_else_over_a_wholly_frozen_encoder(tmp_path):
    flags = ("--model.encoder", "tests.worlds:frozen_encoder", "--steps", 300)
    train_here("debug", tmp_path, *SCORES_ONLY, *flags)
    assert_only_the_encoders_stay_fixed(tmp_path)

import numpy as np
import pytest
import torch

from glamor import Compute, GlamorModel, ModelConfig, Spaces
from glamor.experiments.presets import PRESETS
from glamor.models.encoders import Normaliser
from glamor.models.heads import SequenceHead


@pytest.mark.parametrize("step_context", [4, 12])
def test_stepping_token_by_token_equals_the_whole_sequence(step_context):
    torch.manual_seed(0)
    head = SequenceHead(context=12, step_context=step_context, units=8, n_actions=3)
    context, actions = torch.randn(5, 12), torch.randint(3, (5, 6))
    memory, stepped = head.begin(context), []
    for previous in [torch.full((5,), 3), *actions.T]:
        log_probs, memory = head.step(memory, previous)
        stepped.append(log_probs)
    torch.testing.assert_close(torch.stack(stepped, 1), head(context, actions))


@pytest.mark.parametrize("horizon", [4, 30])
def test_the_loss_equals_a_loop_over_unpadded_segments(horizon):
    torch.manual_seed(0)
    model = GlamorModel(Spaces((2,), "float32", 3, horizon, stack=2), ModelConfig())
    states, goals = torch.randn(21, 2, 2), torch.randn(21, 2)
    actions, lengths = torch.randint(3, (21, horizon)), torch.randint(horizon + 1, (21,))
    lengths[:2] = torch.tensor([0, horizon])
    expected = []
    for head, contexts in zip((model.inverse, model.prior), model(states, goals), strict=True):
        tokens = []
        for context, row, length in zip(contexts, actions, lengths, strict=True):
            log_probs = head(context[None], row[None, :length])[0]
            tokens += [-log_probs[k, token] for k, token in enumerate([*row[:length], 3])]
        expected.append(torch.stack(tokens).mean())
    losses = model.losses(model(states, goals), actions, lengths)
    torch.testing.assert_close(losses, torch.stack(expected))


@pytest.mark.parametrize("encoder", ["mlp", "conv", "impala"])
@pytest.mark.parametrize("shape", [(13, 9), (12, 16, 3)])
@pytest.mark.parametrize("share", [False, True])
def test_every_weight_learns_and_the_prior_never_sees_the_goal(encoder, shape, share):
    torch.manual_seed(0)
    config = ModelConfig(encoder, channels=(8, 8), features=16, share_encoder=share)
    model = GlamorModel(Spaces(shape, "uint8", 3, horizon=4, stack=2), config)
    states, goals = (torch.randint(256, (6, *s), dtype=torch.uint8) for s in [(2, *shape), shape])
    model.losses(
        model(states, goals), torch.randint(3, (6, 4)), torch.full((6,), 3)
    ).sum().backward()
    assert [name for name, each in model.named_parameters() if not each.grad.any()] == []
    (inverse, prior), (other_inverse, other_prior) = (
        model(states, goals),
        model(states, 255 - goals),
    )
    assert torch.equal(prior, other_prior)
    assert not torch.equal(inverse, other_inverse)


def test_vectors_far_from_zero_survive_bfloat16_and_are_left_unchanged():
    frames = torch.tensor([[1000.0, 7.0], [1001.0, 7.0]])
    normaliser = Normaliser(Spaces((2,), "float32", 2, 1))
    normaliser.fit(frames)
    with Compute.choose("cpu", "bf16").autocast():
        assert normaliser(frames).tolist() == [[-1, 0], [1, 0]]
    assert frames[0, 0] == 1000


def test_weights_follow_the_seed_alone():
    spaces, before = Spaces((2,), "float32", 3, 4), torch.get_rng_state()
    first, again, other = (GlamorModel(spaces, ModelConfig(), seed).arrays() for seed in (1, 1, 2))
    assert torch.equal(torch.get_rng_state(), before)
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["mixer.0.weight"], other["mixer.0.weight"])


def test_the_published_network_has_about_its_published_size():
    model = GlamorModel(Spaces((104, 80), "uint8", 6, 50, 4), PRESETS["atari-paper"].model)
    assert sum(each.numel() for each in model.parameters()) == pytest.approx(5.1e6, rel=0.05)

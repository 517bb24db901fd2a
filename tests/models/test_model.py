import numpy as np
import pytest
import torch

from glamor import Batch, Compute, GlamorModel, ModelConfig, OneStepModel, Spaces
from glamor.config.presets import PRESETS
from glamor.models.decoder import IncrementalDecoder
from glamor.models.heads import SequenceHead
from glamor.models.normaliser import Normaliser
from glamor.models.patches import cut_into_patches


@pytest.mark.parametrize("step_context", [4, 12])
def test_stepping_token_by_token_equals_the_whole_sequence(step_context):
    torch.manual_seed(0)
    heads = [SequenceHead(12, step_context, 8, n_actions=3), SequenceHead(7, 4, 5, n_actions=3)]
    contexts, actions = [torch.randn(5, 12), torch.randn(5, 7)], torch.randint(3, (5, 6))
    whole = torch.stack([head(each, actions) for head, each in zip(heads, contexts, strict=True)])
    with torch.no_grad():
        reader, rows = IncrementalDecoder(heads, contexts), torch.arange(5)
        for step, previous in enumerate([torch.full((5,), 3), *actions.T]):
            torch.testing.assert_close(reader.step(previous[rows]).mT, whole[:, rows, step])
            reader.reorder(kept := torch.randint(len(rows), (7,)))
            rows = rows[kept]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(16, 24), (13, 9), (5, 20, 3), (8, 8, 1)])
def test_patches_equal_plain_slices(shape, dtype):
    frames = torch.randn(3, 2, *shape, generator=torch.manual_seed(0)).to(dtype)
    padded = torch.zeros(3, 2, 24, 24, *shape[2:], dtype=dtype)
    padded[:, :, : shape[0], : shape[1]] = frames
    corners = [(y, x) for y in range(0, shape[0], 8) for x in range(0, shape[1], 8)]
    expected = [padded[:, :, y : y + 8, x : x + 8].flatten(1) for y, x in corners]
    assert torch.equal(cut_into_patches(frames), torch.stack(expected, 1))


def test_both_heads_hear_of_the_deadline_which_is_the_horizon_unless_given():
    config = ModelConfig(relative=True, deadline=True)
    model = GlamorModel(Spaces((2,), "float32", 3, horizon=9), config)
    frames = torch.ones(1, 1, 2), torch.zeros(1, 2)
    soon, late = (model(*frames, torch.tensor([steps])) for steps in (1, 9))
    assert not any(torch.allclose(one, other) for one, other in zip(soon, late, strict=True))
    torch.testing.assert_close(model(*frames), late)


def test_planning_in_bfloat16_does_not_drift_from_the_trained_heads():
    model = GlamorModel(Spaces((2,), "float32", 3, horizon=200), ModelConfig())
    torch.manual_seed(0)
    frames, actions = (torch.randn(8, 1, 2), torch.randn(8, 2)), torch.randint(3, (8, 200))
    with torch.no_grad():
        exact = model.inverse(model(*frames).context, actions)
        with Compute.choose("cpu", "bf16").autocast():
            reader = model.decoder(model(*frames))
            stepped = [reader.step(each)[0].T for each in [torch.full((8,), 3), *actions.T]]
    torch.testing.assert_close(torch.stack(stepped, 1), exact, atol=0.02, rtol=0)


def test_a_large_batch_is_encoded_as_its_single_frames_are_with_and_without_gradients():
    model = GlamorModel(Spaces((12, 12), "uint8", 3, horizon=4), ModelConfig("impala", (8,)))
    frames = torch.randn(120, 1, 12, 12, generator=torch.manual_seed(0))
    with torch.no_grad():
        singly = torch.cat([model.state_encoder(each[None]) for each in frames])
    torch.testing.assert_close(model.state_encoder(frames), singly, atol=1e-4, rtol=0)


def test_gcsls_loss_is_that_of_each_first_action_and_leaves_empty_segments_out():
    model = OneStepModel(Spaces((2,), "float32", 3, horizon=4), ModelConfig())
    actions, lengths = torch.tensor([[2, 1], [0, 0], [1, 2], [1, 0]]), torch.tensor([2, 0, 2, 1])
    batch = Batch(torch.randn(4, 1, 2), torch.randn(4, 2), actions, lengths, lengths, lengths >= 0)
    logits = model.head(model(batch.states, batch.goals).context)
    chosen = logits.log_softmax(1)[[0, 2, 3], [2, 1, 1]]
    torch.testing.assert_close(model.batch_losses(batch), {"policy_loss": -chosen.mean()})


@pytest.mark.parametrize("horizon", [4, 30])
def test_the_loss_equals_a_loop_over_unpadded_segments(horizon):
    torch.manual_seed(0)
    model = GlamorModel(Spaces((2,), "float32", 3, horizon, stack=2), ModelConfig())
    states, goals = torch.randn(21, 2, 2), torch.randn(21, 2)
    actions, lengths = torch.randint(3, (21, horizon)), torch.randint(horizon + 1, (21,))
    lengths[:2] = torch.tensor([0, horizon])
    expected, features = {}, model(states, goals)
    heads = {"inverse": features.context, "prior": features.state}
    is_uniform = torch.arange(21) % 4 < 3
    for name, contexts in heads.items():
        head = getattr(model, name)
        tokens = []
        rows = is_uniform if name == "prior" else slice(None)
        for context, row, length in zip(contexts[rows], actions[rows], lengths[rows], strict=True):
            log_probs = head(context[None], row[None, :length])[0]
            tokens += [-log_probs[k, token] for k, token in enumerate([*row[:length], 3])]
        expected[f"{name}_loss"] = torch.stack(tokens).mean()
    losses = model.batch_losses(Batch(states, goals, actions, lengths, lengths, is_uniform))
    torch.testing.assert_close(losses, expected)


@pytest.mark.parametrize("encoder", ["mlp", "conv", "impala", "patches"])
@pytest.mark.parametrize("shape", [(13, 9), (12, 16, 3)])
@pytest.mark.parametrize("share", [False, True])
def test_every_weight_learns_and_the_prior_never_sees_the_goal(encoder, shape, share):
    torch.manual_seed(0)
    config = ModelConfig(encoder, channels=(8, 8), features=16, share_encoder=share)
    model = GlamorModel(Spaces(shape, "uint8", 3, horizon=4, stack=2), config)
    states, goals = (torch.randint(256, (6, *s), dtype=torch.uint8) for s in [(2, *shape), shape])
    lengths = torch.full((6,), 3)
    batch = Batch(states, goals, torch.randint(3, (6, 4)), lengths, lengths, lengths > 0)
    model.total_loss(model.batch_losses(batch)).backward()
    assert [name for name, each in model.named_parameters() if not each.grad.any()] == []
    (prior, _, inverse), (other_prior, _, other_inverse) = (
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

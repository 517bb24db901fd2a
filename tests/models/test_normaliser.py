import copy

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict

from glamor import Spaces
from glamor.data.preprocessing import Preprocessing
from glamor.models.normaliser import LIMIT, Normaliser


def vectors(features=1, dtype="float32"):
    return Normaliser(Spaces((features,), dtype, 2, 1))


def of_parts(**parts):
    recipe = Preprocessing.of(Dict(parts))
    return Normaliser(Spaces(recipe.frame_shape, recipe.dtype, 2, 1, preprocessing=recipe))


def uniform(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def watch(normaliser, frames, updates, first=1):
    for number in range(first, first + updates):
        normaliser.observe(frames, updates=number)


@pytest.mark.parametrize(
    ("offset", "size", "dtype"),
    [
        *((0, 10.0**power, "float32") for power in (-36, -30, -20, 0, 20, 30)),
        (0, 3e38, "float32"),
        (3e38, 1e35, "float32"),
        (-1e6, 3, "float32"),
        (1e12, 0.1, "float64"),
        (0, 1e200, "float64"),
    ],
)
def test_a_feature_of_any_magnitude_comes_out_the_same(offset, size, dtype):
    signal = 2 * uniform(200, 1) - 1
    frames = (offset + size * signal).to(getattr(torch, dtype))
    normaliser = vectors(dtype=dtype)
    normaliser.observe(frames, updates=0)
    assert torch.corrcoef(torch.cat([normaliser(frames), signal], 1).T)[0, 1] > 0.99
    assert 0.9 < normaliser(frames).std() < 2.1


def test_rounding_noise_stays_small_and_a_few_representable_values_stay_apart():
    steps = (7 * uniform(200, 1)).floor()
    frames = torch.cat([0.1 + 2**-27 * (steps % 3 - 1), 1e7 + steps], 1).float()
    normaliser = vectors(2)
    watch(normaliser, frames, 200, first=0)
    noise, signal = normaliser(frames).T
    assert 0 < noise.std() < 0.1 < signal.unique().diff().min()


@pytest.mark.parametrize("rest", [0, 0.1, 1e-30, -3e38, 1234.567])
def test_a_feature_that_never_moved_is_ignored_until_it_moves_in_training(rest):
    normaliser, frames = vectors(), torch.full((200, 1), float(rest))
    watch(normaliser, frames, 20, first=0)
    assert not normaliser(torch.tensor([[rest], [0.2], [3e38], [-3e38]])).any()
    frames[0] = rest / 2 if rest else 1e-20
    watch(normaliser, frames, 8)
    assert 3 < (normaliser(frames)[0] - normaliser(frames)[1]).abs() < LIMIT


def test_a_value_unlike_any_in_training_reads_as_the_mean_and_a_near_one_as_the_limit():
    normaliser = vectors()
    watch(normaliser, uniform(200, 1).float(), 20, first=0)
    assert normaliser(torch.tensor([[5], [-5], [500.0]])).tolist() == [[LIMIT], [-LIMIT], [0]]


def test_a_rare_spike_is_clipped_and_leaves_the_scale_alone():
    normaliser, frames = vectors(), uniform(200, 1).float()
    frames[:2] = 1e30
    watch(normaliser, frames, 400, first=0)
    assert normaliser(frames[:2]).tolist() == [[LIMIT]] * 2
    assert normaliser(frames[2:]).std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("offset", "size"), [(0, 1e9), (1000, 1), (0, 1e-6), (0, 1e-30)])
def test_only_the_feature_whose_scale_changed_is_refitted(offset, size):
    normaliser, frames = vectors(2), uniform(200, 2).float()
    normaliser.fit(frames)
    before = normaliser(frames)
    later = uniform(200, 2, seed=1).float()
    later[:, 1] = offset + size * later[:, 1]
    watch(normaliser, later, 450)
    assert torch.equal(normaliser(frames)[:, 0], before[:, 0])
    assert normaliser(later)[:, 1].std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("size", [1e-30, 1, 3e38])
def test_a_float_image_that_lights_up_late_does_not_drown_the_vector_beside_it(size):
    normaliser = of_parts(camera=Box(0, 1, (8, 8)), place=Box(0, 1, (2,)))
    frames = uniform(64, 66).float()
    frames[:, :64] = 0.1 * size
    normaliser.fit(frames)
    frames[:, :64] = size * uniform(64, 64, seed=1)
    assert not normaliser(frames)[:, :64].any()
    watch(normaliser, frames, 8)
    stds = [each.std().item() for each in normaliser(frames).split([64, 2], 1)]
    assert stds == pytest.approx([1, 1], abs=0.05)


def test_a_sprite_in_a_float_image_is_not_clipped():
    normaliser, frames = Normaliser(Spaces((20, 20), "float32", 2, 1)), torch.eye(400)
    frames = frames.view(400, 20, 20)
    watch(normaliser, frames[:100], 20, first=0)
    assert normaliser(frames).amax((1, 2)).tolist() == pytest.approx([20] * 400, abs=0.2)


def test_a_still_camera_that_starts_to_move_does_not_drown_another():
    normaliser = of_parts(a=Box(0, 255, (8, 8), np.uint8), b=Box(0, 255, (8, 8), np.uint8))
    frames = (255 * uniform(64, 8, 8, 2)).byte()
    still = frames * torch.tensor([1, 0], dtype=torch.uint8)
    still[0, 0, 0, 1] = 1
    normaliser.fit(still)
    watch(normaliser, frames, 8)
    assert normaliser(frames).std((0, 1, 2)).tolist() == pytest.approx([1, 1], abs=0.05)


@pytest.mark.parametrize("shape", [(104, 80), (36, 44, 3)])
def test_one_uint8_image_has_the_plain_statistics_of_its_first_batch_for_good(shape):
    normaliser = Normaliser(Spaces(shape, "uint8", 2, 1))
    frames = (255 * uniform(64, *shape) ** 40).byte()
    normaliser.observe(frames[:32], frames[32:], updates=0)
    watch(normaliser, 255 - frames, 20, first=0)
    centred = frames - frames.float().mean(0)
    assert torch.equal(normaliser(frames), centred * centred.square().mean(0).mean().rsqrt())


def test_weights_saved_without_limits_give_the_same_outputs_and_are_safe_to_train_on():
    normaliser = vectors(2)
    saved = {"mean": torch.tensor([3, 0.10000002]), "scale": torch.tensor([0.5, 2.0**26])}
    normaliser.load_state_dict(saved)
    frames = torch.tensor([[1, 0.1], [5, 0.2]]).repeat(50, 1)
    assert torch.equal(normaliser(frames), (frames - saved["mean"]) * saved["scale"])
    normaliser.observe(frames, updates=0)
    torch.testing.assert_close(normaliser(frames[:2]), torch.tensor([[-1.0, -1], [1, 1]]))


def test_a_copy_restored_at_any_update_goes_on_identically():
    normaliser, batches = vectors(2), uniform(90, 100, 2).float()
    batches[10:, :4, 0] += 50  # so few that several checks must add up before a refit
    states = []
    for number, frames in enumerate(batches):
        states.append(copy.deepcopy(normaliser.state_dict()))
        normaliser.observe(frames, updates=number)
    assert states[30]["scale"][0] == states[1]["scale"][0] > 10 * normaliser.scale[0]
    for first in (0, 17, 41):
        (restored := vectors(2)).load_state_dict(states[first])
        for number in range(first, len(batches)):
            restored.observe(batches[number], updates=number)
        torch.testing.assert_close(restored.state_dict(), normaliser.state_dict(), rtol=0, atol=0)


def test_a_refit_keeps_the_buffers_that_a_cuda_graph_has_recorded():
    normaliser = vectors()
    addresses = [each.data_ptr() for each in normaliser.buffers()]
    normaliser.observe(torch.ones(50, 1), updates=0)
    watch(normaliser, uniform(50, 1).float(), 8)
    assert normaliser.limit == LIMIT
    assert [each.data_ptr() for each in normaliser.buffers()] == addresses


def test_off_the_cpu_no_value_is_read_back_after_the_first_update():
    """A tensor on the meta device has no values, and raises when one is asked for."""
    normaliser = of_parts(camera=Box(0, 1, (8, 8)), place=Box(0, 1, (2,))).to("meta")
    frames = torch.zeros(64, 66, device="meta")
    watch(normaliser, frames, 8)
    assert normaliser(frames).shape == frames.shape

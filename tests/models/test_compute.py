"""Choosing a device and a precision, with made-up GPUs."""

import pytest
import torch

import glamor
from glamor.errors import BadInput
from glamor.models import lstm

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update it."
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nTo debug, ..."


@pytest.fixture
def gpus(monkeypatch):
    """A function that takes each GPU's error at its first kernel, or None for one that works."""
    ones = torch.ones

    def install(*errors):
        def ones_on_gpu(*shape, device=None, **options):
            on_gpu = str(device).startswith("cuda")
            if on_gpu and (error := errors[torch.device(device).index or 0]):
                raise RuntimeError(error)
            return ones(*shape, device=None if on_gpu else device, **options)

        monkeypatch.setattr(torch, "ones", ones_on_gpu)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(errors))
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0))

    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    return install


@pytest.mark.parametrize(("error", "cause"), [(OLD_DRIVER, "too old"), (OLD_CARD, "no kernel")])
def test_an_unusable_gpu_gives_way_to_the_cpu_or_is_refused(gpus, capsys, error, cause):
    gpus(error)
    assert glamor.Compute.choose().device.type == "cpu"
    [line] = capsys.readouterr().err.splitlines()
    assert "using the CPU" in line
    assert cause in line
    with pytest.raises(BadInput, match=cause):
        glamor.Compute.choose("cuda")


def test_load_gives_way_too(gpus, debug_run):
    gpus(OLD_DRIVER)
    assert all(weight.is_cpu for weight in glamor.load(debug_run[0]).model.parameters())


@pytest.mark.parametrize(
    ("errors", "chosen"),
    [([None], "cuda"), ([OLD_CARD, None], "cuda:1"), (["CUDA error: out of memory"], "cuda")],
)
def test_the_first_gpu_that_torch_supports_is_chosen(gpus, capsys, errors, chosen):
    gpus(*errors)
    assert glamor.Compute.choose() == glamor.Compute(torch.device(chosen), "bf16")
    assert not capsys.readouterr().err


def test_fp32_on_a_gpu_is_not_tf32(gpus):
    gpus(None)
    cudnn = torch.backends.cudnn
    glamor.Compute.choose("cpu", "fp32")
    assert cudnn.conv.fp32_precision == cudnn.rnn.fp32_precision == "tf32"
    glamor.Compute.choose("cuda", "fp32")
    assert "tf32" not in (cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision)


@pytest.mark.parametrize("with_state", [False, True])
def test_an_lstm_leaves_autocast_where_that_would_mean_float16(monkeypatch, with_state):
    monkeypatch.setattr(lstm, "FLOAT16_DEVICE", "cpu")
    layer, inputs, start = lstm.LSTM(4, 4), torch.randn(5, 3, 4), torch.randn(1, 3, 4)
    inputs, start = inputs.bfloat16(), start.bfloat16()
    expected, _ = torch.nn.LSTM.forward(
        layer, inputs.float(), (start.float(), start.float()) if with_state else None
    )
    with torch.autocast("cpu", torch.bfloat16):
        outputs, _ = layer(inputs, (start, start) if with_state else None)
    assert torch.equal(outputs, expected)

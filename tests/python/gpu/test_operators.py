"""PyTorch's own samples of every operator, on the virtual GPU and on the CPU."""

import contextlib
import itertools
import warnings

import pytest
import torch
from device import two_gpus
from torch.utils import _pytree

SAMPLES = 4
# Their values are unspecified, or come from the device's own generator.
HAS_OTHER_VALUES = ("empty", "new_empty")


def moved(value, device):
    if not isinstance(value, torch.Tensor):
        return device if isinstance(value, str | torch.device) and str(value) == "cpu" else value
    return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)


def results_of(op, sample, device):
    """The outputs, and then the gradients of their sum."""
    given = (sample.input, sample.args, sample.kwargs)
    first, arguments, options = given = _pytree.tree_map(lambda each: moved(each, device), given)
    if op.name == "tensor_split":  # Its indices must be on the CPU.
        arguments = sample.args
    outputs = _pytree.tree_leaves(op(first, *arguments, **options))
    leaves = [each for each in _pytree.tree_leaves(given) if getattr(each, "requires_grad", False)]
    sums = [each.abs().sum() for each in outputs if getattr(each, "requires_grad", False)]
    gradients = torch.autograd.grad(sum(sums), leaves, allow_unused=True) if sums else ()
    return [moved(each, "cpu") for each in [*outputs, *gradients]]


def samples_of(op):
    """Those that the CPU can run, with its results."""
    dtypes = [torch.float32, torch.complex64, torch.int64, torch.bool]
    on_both = op.supported_dtypes("cpu") & op.supported_dtypes("cuda")
    dtype = next((each for each in dtypes if each in on_both), None)
    has_gradients = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    samples = op.sample_inputs("cpu", dtype, requires_grad=has_gradients) if dtype else []
    for sample in itertools.islice(samples, SAMPLES):
        with contextlib.suppress(RuntimeError, TypeError, AssertionError):
            yield sample, results_of(op, sample, "cpu")


def difference(op, sample, expected):
    """None if the two agree."""
    try:
        torch.cuda.manual_seed(0)
        actual = results_of(op, sample, "cuda")
        if torch.cuda.default_generators[0].get_offset() or op.name.startswith(HAS_OTHER_VALUES):
            actual, expected = ([each.to("meta") for each in one] for one in (actual, expected))
        torch.testing.assert_close(actual, expected, equal_nan=True, rtol=1e-4, atol=1e-4)
    except Exception as error:
        return f"{type(error).__name__}: {str(error).splitlines()[0]}"
    return None


@pytest.mark.slow
def test_99_percent_agree_forward_and_backward(monkeypatch):
    from torch.testing._internal.common_methods_invocations import op_db

    monkeypatch.setattr("torch.testing._utils.freeze_rng_state", contextlib.nullcontext)
    found = {}
    with two_gpus(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for op in op_db:
            if texts := [difference(op, *each) for each in samples_of(op)]:
                found[f"{op.name} {op.variant_test_name}"] = next(filter(None, texts), None)
    differing = {name: text for name, text in found.items() if text is not None}
    print(f"{len(found) - len(differing)} of {len(found)} agree", *differing.items(), sep="\n")
    assert len(differing) <= len(found) / 100
    assert all("the virtual GPU cannot run" in text for text in differing.values())

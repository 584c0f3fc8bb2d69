"""Shields the public functions from what a notebook may have set for the whole of torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch

AUTOCAST_DEVICES = "cpu", "cuda", "mps"
_BACKENDS = torch.backends.cuda.matmul, torch.backends.mkldnn.matmul  # type: ignore[attr-defined]


@contextmanager
def default_torch_settings() -> Iterator[None]:
    """Sets torch to float32 with no autocast or TF32, for the length of a `with` block."""
    with ExitStack() as undo:
        previous_dtype = torch.get_default_dtype()
        if previous_dtype != torch.float32:
            undo.callback(torch.set_default_dtype, previous_dtype)
            torch.set_default_dtype(torch.float32)
        if any(backend.fp32_precision not in ("none", "ieee") for backend in _BACKENDS):
            for backend in _BACKENDS:
                undo.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            with suppress(RuntimeError):  # the getter raises if only the newer settings were used
                undo.callback(
                    torch.set_float32_matmul_precision, torch.get_float32_matmul_precision()
                )
            torch.set_float32_matmul_precision("highest")
        for device in filter(torch.is_autocast_enabled, AUTOCAST_DEVICES):
            undo.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def gradients_enabled() -> Iterator[None]:
    """Turns gradients on for a `with` block, since notebooks often switch them off everywhere."""
    with torch.inference_mode(False), torch.enable_grad():
        yield

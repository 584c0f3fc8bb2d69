"""Shields the public functions from what a notebook may have set for the whole of torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch


@contextmanager
def default_torch_settings() -> Iterator[None]:
    """Sets torch to float32 with no autocast, for the length of a `with` block."""
    with ExitStack() as undo:
        if (before := torch.get_default_dtype()) != torch.float32:
            undo.callback(torch.set_default_dtype, before)
            torch.set_default_dtype(torch.float32)
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            undo.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def differentiating() -> Iterator[None]:
    """Turns gradients on for a `with` block, since notebooks often switch them off everywhere."""
    with torch.inference_mode(False), torch.enable_grad():
        yield

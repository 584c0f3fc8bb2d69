"""Makes a module ready to be watched, as a copy if the user still holds it."""

import copy
from collections.abc import Mapping
from types import CellType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from headscope.models.core.half_precision import HALF_DTYPES
from headscope.models.watched.calling import as_their_error


class _WithoutGraphs(TorchFunctionMode):
    """Lets the tensors that a module kept from an earlier run be copied."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **kwargs or {})


def half_buffers(module: nn.Module) -> dict[str, Tensor]:
    return {name: x for name, x in module.named_buffers() if x.dtype in HALF_DTYPES}


def private_copy(
    module: nn.Module, device: torch.device, kept_buffers: Mapping[str, Tensor]
) -> nn.Module:
    """Returns a copy that is ready to be watched, so that the user's own is left as it was.

    `kept_buffers` stay in their own precision.
    """
    # What is no part of the computation, such as a logger or an open file, may refuse a copy.
    copied_types = nn.Module, Tensor, dict, list, tuple
    attributes = [value for part in module.modules() for value in vars(part).values()]
    copies = {id(x): x for x in attributes if not (isinstance(x, copied_types) or callable(x))}
    with as_their_error():
        with _WithoutGraphs():
            copied = copy.deepcopy(module, copies)
        for part in copied.modules():
            for name, value in vars(part).items():
                if isinstance(value, FunctionType) and value.__closure__:
                    vars(part)[name] = _closed_over(copies, value)
        owners = {name: copied.get_submodule(name.rpartition(".")[0]) for name in kept_buffers}
        copied = prepared(copied, device)
    for name, buffer in kept_buffers.items():
        setattr(owners[name], name.rpartition(".")[2], buffer.to(device, copy=True))
    return copied


def _closed_over(copies: dict[int, Any], function: FunctionType) -> FunctionType:
    """Returns a function, such as minGPT's lambda, that calls the copies of the layers it named."""
    cells = tuple(_cell_of_copy(copies, cell) for cell in function.__closure__ or ())
    new = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
    new.__kwdefaults__ = function.__kwdefaults__
    return new


def _cell_of_copy(copies: dict[int, Any], cell: CellType) -> CellType:
    try:
        return CellType(copies[id(cell.cell_contents)])
    except (KeyError, ValueError):  # it was not copied, or the cell is empty
        return cell


def prepared(module: nn.Module, device: torch.device) -> nn.Module:
    """Puts a module in float32 and eval mode, with nothing compiled, and returns it."""
    module = _unwrapped(module)
    for part in list(module.modules()):
        for name, child in part.named_children():
            if (inner := _unwrapped(child)) is not child:
                setattr(part, name, inner)
    module.float().to(device).requires_grad_(False).eval()
    return module


def _unwrapped(module: nn.Module) -> nn.Module:
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    return getattr(module, "_orig_mod", module)  # that of torch.compile

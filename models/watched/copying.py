"""Makes a module ready to be watched, as a copy if the user still holds it."""

import copy
from types import CellType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from headscope.models.watched.calling import as_their_error


class _WithoutGraphs(TorchFunctionMode):
    """Lets the tensors that a module kept from an earlier run be copied."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **kwargs or {})


def private_copy(module: nn.Module, device: torch.device) -> nn.Module:
    """Returns a copy that is ready to be watched, so that the user's own is left as it was."""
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
        return prepared(copied, device)


def _closed_over(copies: dict[int, Any], function: FunctionType) -> FunctionType:
    """Returns a function, such as minGPT's lambda, that calls the copies of the layers it named."""
    contents = (cell.cell_contents for cell in function.__closure__ or ())
    cells = tuple(CellType(copies.get(id(x), x)) for x in contents)
    new = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
    new.__kwdefaults__ = function.__kwdefaults__
    return new


def prepared(module: nn.Module, device: torch.device) -> nn.Module:
    """Puts a module in float32 and eval mode, with nothing compiled, and returns it."""
    module = _unwrapped(module)
    for part in list(module.modules()):
        for name, child in part.named_children():
            if (inner := _unwrapped(child)) is not child:
                setattr(part, name, inner)
    # Beside float32 weights, a table that the code makes in 16 bits is meant to be so, and
    # nanochat's code asserts it.
    is_mixed = any(x.dtype == torch.float32 for x in module.parameters())
    saved = module.state_dict().keys()
    kept = {name: x for name, x in module.named_buffers() if is_mixed and name not in saved}
    module.float().to(device).requires_grad_(False).eval()
    for name, buffer in kept.items():
        path, _, attribute = name.rpartition(".")
        setattr(module.get_submodule(path), attribute, buffer.to(device))
    return module


def _unwrapped(module: nn.Module) -> nn.Module:
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        module = module.module
    return getattr(module, "_orig_mod", module)  # that of torch.compile

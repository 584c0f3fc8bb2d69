"""A stand-in for a GPU. It computes on the CPU, and refuses whatever CUDA would refuse."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU = torch.device("cuda", 0)
PROPERTIES = {Tensor.device: GPU, Tensor.is_cpu: False, Tensor.is_cuda: True}


class OnGpu(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl


class SimulatedGpu(TorchFunctionMode):
    """While it is entered, "cuda" is a device on this thread."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = dict(options or {})
        name = function.__name__
        first = arguments[0] if arguments else None
        if isinstance(first, OnGpu):
            if name == "__get__" and function.__self__ in PROPERTIES:
                return PROPERTIES[function.__self__]
            if name in ("numpy", "__array__"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
        tensors = [x for x in tree_leaves((arguments, options)) if isinstance(x, Tensor)]
        on_gpu = any(isinstance(x, OnGpu) for x in tensors)
        if name == "cpu":
            return _placed(first.clone() if on_gpu else first, on_gpu=False)
        if name == "to":
            return _moved(*arguments, **options)
        if options.get("device") is not None:
            on_gpu = torch.device(options["device"]).type == "cuda"
            options["device"] = "cpu"
        elif on_gpu and name != "grad":
            _check_devices(name, arguments, tensors)
        result = function(*arguments, **options)
        return tree_map(lambda x: _placed(x, on_gpu) if isinstance(x, Tensor) else x, result)


def _placed(tensor, on_gpu):
    tensor.__class__ = OnGpu if on_gpu else Tensor
    return tensor


def _moved(tensor, *targets, **options):
    on_gpu = isinstance(tensor, OnGpu)
    dtype = tensor.dtype
    for target in (*targets, *options.values()):
        if isinstance(target, Tensor):
            on_gpu = isinstance(target, OnGpu)
            dtype = target.dtype
        elif isinstance(target, torch.dtype):
            dtype = target
        else:
            on_gpu = torch.device(target).type == "cuda"
    return _placed(tensor.to(dtype, copy=on_gpu != isinstance(tensor, OnGpu)), on_gpu)


def _check_devices(name, arguments, tensors):
    """CUDA takes a single number from the CPU, and indices for a tensor of its own."""
    if name in ("__getitem__", "__setitem__") and isinstance(arguments[0], OnGpu):
        tensors = [x for x in arguments[2:] if isinstance(x, Tensor)]
    looks_up = name in ("embedding", "index_select", "gather")
    if any(not isinstance(x, OnGpu) and (x.ndim or looks_up) for x in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")

"""Reading weight files. Nothing stays mapped, and no code in a file is ever run."""

import pickle
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import torch
from safetensors import safe_open
from torch import Tensor

from headscope.models.errors import HeadscopeError, first_line
from headscope.models.formats.pickles import load_checkpoint

Readers: TypeAlias = dict[str, Callable[[], Tensor]]
"""For each tensor's name, a function that reads it. Each is called once at most."""

WRAPPERS = ("model_state_dict", "state_dict", "model")
NEWEST_PROTOCOL = 3  # that torch's safe reader knows
HALF_DTYPES = {"F16": torch.float16, "BF16": torch.bfloat16}


def open_tensors(path: Path, *, shapes_only: bool = False) -> tuple[Readers, Mapping[str, Any]]:
    """Returns a reader for each tensor of a file, and whatever else was saved beside them."""
    with _reading(path):
        with path.open("rb") as file:
            start = file.read(64)
        if not start:
            raise HeadscopeError("{path} is empty. Save or download it again.", path=path)
        if start.startswith(b"version https://git-lfs"):
            raise HeadscopeError(
                "{path} is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.",
                path=path,
            )
        if path.suffix == ".safetensors":
            return _open_safetensors(path, shapes_only), {}
        if not start.startswith((b"PK", b"\x80")):
            raise HeadscopeError(
                "{path} is not a weights file. Open a model's folder, or a .pt, .pth, .bin or "
                ".safetensors file.",
                path=path,
            )
        return _open_pickle(path, shapes_only)


def _open_safetensors(path: Path, shapes_only: bool) -> Readers:
    # A mapped file that training overwrites would change the weights or kill the process.
    file: Any = safe_open(path, "pt", backend="pread")

    def read(name: str) -> Tensor:
        with _reading(path):
            if shapes_only:
                part = file.get_slice(name)
                dtype = HALF_DTYPES.get(part.get_dtype(), torch.float32)
                return torch.empty(part.get_shape(), dtype=dtype, device="meta")
            tensor: Tensor = file.get_tensor(name)
            return tensor

    stored = {name: name for name in file.keys()}  # noqa: SIM118 (not a dict)
    # Of tied tensors, save_model stores one and notes the others' names.
    tied = {name: kept for name, kept in (file.metadata() or {}).items() if kept in stored}
    return {name: partial(read, kept) for name, kept in (tied | stored).items()}


def _open_pickle(path: Path, shapes_only: bool) -> tuple[Readers, Mapping[str, Any]]:
    try:
        saved = load_checkpoint(path, "meta" if shapes_only else "cpu")
    except pickle.UnpicklingError as error:
        if (protocol := _protocol(path)) > NEWEST_PROTOCOL:
            raise HeadscopeError(
                "{path} was written with pickle protocol {protocol}, which torch cannot read "
                "without risk of running code. Save it with torch.save(model.state_dict(), "
                "path), and no pickle_protocol, or as .safetensors.",
                path=path,
                protocol=protocol,
            ) from error
        raise HeadscopeError(
            "{path} holds Python objects, and opening those would run code. Save only the "
            "weights, with torch.save(model.state_dict(), path).",
            path=path,
        ) from error
    saved = saved if isinstance(saved, dict) else {}
    tensors = unwrapped(saved, str(path))
    # Popping lets each tensor go as soon as it has been converted.
    return {name: partial(tensors.pop, name) for name in tensors}, saved if shapes_only else {}


def _protocol(path: Path) -> int:
    """Returns a pickle's protocol, which is its second byte. torch puts the pickle in a zip."""
    with path.open("rb") as file:
        if (start := file.read(2)) == b"PK":
            packed = zipfile.ZipFile(file)
            start = packed.open(next(x for x in packed.namelist() if x.endswith(".pkl"))).read(2)
    return start[1] if start[1:] in (b"\x04", b"\x05") else NEWEST_PROTOCOL


def unwrapped(saved: Mapping[Any, Any], name: str) -> dict[str, Tensor]:
    state = next((saved[key] for key in WRAPPERS if isinstance(saved.get(key), Mapping)), saved)
    tensors = {k: v for k, v in state.items() if isinstance(k, str) and isinstance(v, Tensor)}
    if not tensors:
        raise HeadscopeError(
            "{name} holds no named weights. Save them with torch.save(model.state_dict(), path).",
            name=name,
        )
    return tensors


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except HeadscopeError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise HeadscopeError(
            "{path} cannot be read: {reason}.", path=path, reason=first_line(error)
        ) from error
    except Exception as error:  # a damaged file can make its parser raise anything
        raise HeadscopeError(
            "{path} is cut short or damaged ({reason}). If it is still being written, wait "
            "and reload; otherwise save or download it again.",
            path=path,
            reason=first_line(error),
        ) from error

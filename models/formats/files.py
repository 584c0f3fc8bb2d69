"""Reading weight files. Nothing stays mapped, and no code in a file is ever run."""

import pickle
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import torch
from safetensors import safe_open
from torch import Tensor

from headscope.models.errors import HeadscopeError, UnsupportedError, first_line
from headscope.models.formats.pickles import load_checkpoint

Readers: TypeAlias = dict[str, Callable[[], Tensor]]
"""For each tensor's name, a function that reads it. Each is called once at most."""

HALF_DTYPES = {"F16": torch.float16, "BF16": torch.bfloat16}
STATE_DICT_KEYS = ("model_state_dict", "state_dict", "model")  # where checkpoints keep the weights
MAX_PICKLE_PROTOCOL = 3  # the newest that torch's safe reader knows


class WeightsFile(NamedTuple):
    """An opened file of weights."""

    readers: Readers
    metadata: Mapping[str, Any]  # all that a pickle holds; it is filled only with `shapes_only`


def open_tensors(path: Path, *, shapes_only: bool = False) -> WeightsFile:
    """Returns a reader for each tensor of a file, and whatever else was saved beside them."""
    with _explain_read_errors(path):
        with path.open("rb") as file:
            magic = file.read(64)
        if not magic:
            raise HeadscopeError("{path} is empty. Save or download it again.", path=path)
        if magic.startswith(b"version https://git-lfs"):
            raise HeadscopeError(
                "{path} is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.",
                path=path,
            )
        if path.suffix == ".safetensors":
            return WeightsFile(_open_safetensors(path, shapes_only), {})
        if not magic.startswith((b"PK", b"\x80")):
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
        with _explain_read_errors(path):
            if shapes_only:
                part = file.get_slice(name)
                dtype = HALF_DTYPES.get(part.get_dtype(), torch.float32)
                return torch.empty(part.get_shape(), dtype=dtype, device="meta")
            tensor: Tensor = file.get_tensor(name)
            return tensor

    stored = {name: name for name in file.keys()}  # noqa: SIM118 (not a dict)
    # Of tied tensors, save_model stores one and notes the others' names.
    tied = {
        name: stored_name
        for name, stored_name in (file.metadata() or {}).items()
        if stored_name in stored
    }
    return {name: partial(read, stored_name) for name, stored_name in (tied | stored).items()}


def _open_pickle(path: Path, shapes_only: bool) -> WeightsFile:
    try:
        saved = load_checkpoint(path, "meta" if shapes_only else "cpu")
    except pickle.UnpicklingError as error:
        if (protocol := _pickle_protocol(path)) > MAX_PICKLE_PROTOCOL:
            raise HeadscopeError(
                "{path} was written with pickle protocol {protocol}, which torch cannot read "
                "without risk of running code. Save it with torch.save(model.state_dict(), "
                "path), and no pickle_protocol, or as .safetensors.",
                path=path,
                protocol=protocol,
            ) from error
        raise UnsupportedError(
            "{path} holds Python objects, and opening those would run code. Save only the "
            "weights, with torch.save(model.state_dict(), path).",
            path=path,
        ) from error
    if not isinstance(saved, dict):
        saved = {}
    tensors = extract_state_dict(saved, str(path))
    # Popping lets each tensor go as soon as it has been converted.
    readers: Readers = {name: partial(tensors.pop, name) for name in tensors}
    return WeightsFile(readers, saved if shapes_only else {})


def _pickle_protocol(path: Path) -> int:
    """Returns a pickle's protocol, which is its second byte. torch puts the pickle in a zip."""
    with path.open("rb") as file:
        magic = file.read(2)
        if magic == b"PK":
            archive = zipfile.ZipFile(file)
            pickle_name = next(name for name in archive.namelist() if name.endswith(".pkl"))
            magic = archive.open(pickle_name).read(2)
    return magic[1] if magic[1:] in (b"\x04", b"\x05") else MAX_PICKLE_PROTOCOL


def extract_state_dict(saved: Mapping[Any, Any], title: str) -> dict[str, Tensor]:
    """Returns the named tensors of a state dict, or of a checkpoint that holds one."""
    state = next(
        (saved[key] for key in STATE_DICT_KEYS if isinstance(saved.get(key), Mapping)), saved
    )
    tensors = {
        key: value
        for key, value in state.items()
        if isinstance(key, str) and isinstance(value, Tensor)
    }
    if not tensors:
        raise UnsupportedError(
            "{name} holds no named weights. Save them with torch.save(model.state_dict(), path).",
            name=title,
        )
    return tensors


@contextmanager
def _explain_read_errors(path: Path) -> Iterator[None]:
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

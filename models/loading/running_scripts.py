"""Runs a user's script, as an import would, and takes the model that it names."""

import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from types import ModuleType

import torch
from torch import nn

from headscope.models.errors import HeadscopeError, brief
from headscope.models.loading.scripts import Script
from headscope.models.watched.calling import as_their_error

MODULE_NAME = "headscope_script"  # not __main__, so that its training does not start


@contextmanager
def model_of_script(script: Script) -> Iterator[tuple[nn.Module, object]]:
    """Gives the module and any tokenizer. Meanwhile the script may import the files beside it."""
    script.check_may_run()
    with _as_program(script.path) as namespace:
        with as_their_error():
            exec(compile(script.path.read_bytes(), script.path, "exec"), namespace)
        if script.name not in namespace:
            raise HeadscopeError(
                "{file} has nothing named {name}. Name a module, or a function that returns one.",
                file=script.path.name,
                name=script.name,
            )
        found = namespace[script.name]
        if callable(found) and not isinstance(found, nn.Module):
            with as_their_error():
                found = found()
        match found:
            case nn.Module():
                yield found, None
            case (nn.Module() as module, tokenizer):
                yield module, tokenizer
            case _:
                raise HeadscopeError(
                    "{name} gives {value}. It must give a torch module, or one and its tokenizer.",
                    name=script.name,
                    value=brief(found),
                )


@contextmanager
def _as_program(path: Path) -> Iterator[dict[str, object]]:
    """Sets up a script's imports and arguments, and undoes its changes of folder and dtype.

    Its own files are read anew each time.
    """
    module = ModuleType(MODULE_NAME)
    module.__file__ = str(path)
    folder = str(path.parent)
    imported = set(sys.modules)
    arguments = sys.argv
    wrote_bytecode = sys.dont_write_bytecode
    sys.modules[MODULE_NAME] = module
    sys.path.insert(0, folder)
    # Bytecode is dated to the second, and could hide a quick edit.
    sys.argv = [str(path)]
    sys.dont_write_bytecode = True
    dtype = torch.get_default_dtype()
    try:
        with chdir(os.curdir):
            yield vars(module)
    finally:
        torch.set_default_dtype(dtype)
        sys.argv = arguments
        sys.dont_write_bytecode = wrote_bytecode
        sys.path.remove(folder)
        new = set(sys.modules) - imported
        own = {x for x in new if Path(folder, x).is_dir() or Path(folder, f"{x}.py").is_file()}
        for name in new:
            if name.partition(".")[0] in {*own, MODULE_NAME}:
                del sys.modules[name]

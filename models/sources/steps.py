"""Where the steps of someone's training run are. Imports no torch."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from headscope.models.sources.catalog import WEIGHT_FILES, WEIGHT_SUFFIXES

FINAL = 2**31 - 1  # stands for the model that a run's own folder holds
MOST = 2000  # checkpoints; the earlier ones are left out
NAMED = re.compile(r"(?:checkpoint|ckpt|step|iter(?:ation)?)s?[-_=]?(\d{1,9})(?!\d)", re.I)
LAST_NUMBER = re.compile(r"(?:^|[-_= ]|epoch)(\d{1,9})$")
PYTHIA = re.compile(r"EleutherAI/pythia-[\d.]+[mb](-deduped)?")
PYTHIA_STEPS = (0, 1, 8, 64, 256, 512, 1000, 2000, 4000, 8000, 16000, 32000, 64000, 143000)


class Place(NamedTuple):
    source: str
    stamp: tuple[tuple[int, int], ...] = ()  # of its files


def step_name(step: int) -> str:
    return "the final model" if step == FINAL else f"step {step:,}"


def checkpoints_in(folder: Path) -> dict[int, Place]:
    """Files and folders with a step in their names. Beside a model, only folders that say so."""
    found: dict[int, Place] = {}
    with suppress(OSError):
        entries = sorted(folder.iterdir())
        has_own = any(path.name in WEIGHT_FILES for path in entries)
        for path in entries:
            is_file = path.suffix in WEIGHT_SUFFIXES and "-of-" not in path.name and not has_own
            if (step := _step_of(path, is_file, has_own)) is not None and (
                is_file or path.is_dir()
            ):
                with suppress(OSError):  # it may have been removed meanwhile
                    found.setdefault(step, _place(path))
        if found and has_own:
            found[FINAL] = _place(folder)
    return dict(sorted(found.items())[-MOST:])


def _step_of(path: Path, is_file: bool, strict: bool) -> int | None:
    name = path.stem if is_file else path.name
    if name.startswith((".", "tmp", "optim")):
        return None
    number = NAMED.search(name) or (None if strict else LAST_NUMBER.search(name))
    return int(number[1]) if number else None


def _place(path: Path) -> Place:
    files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    stats = (each.stat() for each in files if each.suffix in (*WEIGHT_SUFFIXES, ".json"))
    return Place(str(path), tuple((stat.st_size, stat.st_mtime_ns) for stat in stats))

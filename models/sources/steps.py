"""Where the steps of someone's training run are. Imports no torch."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from headscope.models.sources.catalog import TENSOR_FILES, TENSOR_SUFFIXES

FINAL = 2**31 - 1  # stands for the model that a run's own folder holds
MOST = 2000  # checkpoints; the earlier ones are left out
NUMBER = r"(\d{1,9})(k?)(?![\da-z])"
NAMED = (
    rf"(?:step|iter(?:ation)?)s?[-_=]?{NUMBER}",
    rf"(?:checkpoint|ckpt)(?:[-_]\d+)*[-_]{NUMBER}",
    rf"(?:checkpoint|ckpt){NUMBER}",
)
LOOSE = (rf"(?:^|[-_= ]|epoch){NUMBER}$",)
LATEST = re.compile(r"ckpt|model|.*(final|last|latest)", re.I)
PYTHIA = re.compile(r"EleutherAI/pythia-[\d.]+[mb](-deduped)?")
PYTHIA_STEPS = (0, 1, 8, 64, 256, 512, 1000, 2000, 4000, 8000, 16000, 32000, 64000, 143000)


class Place(NamedTuple):
    source: str
    stamp: tuple[tuple[int, int], ...] = ()  # of its files


def step_name(step: int) -> str:
    return "the final model" if step == FINAL else f"step {step:,}"


def checkpoints_in(folder: Path) -> dict[int, Place]:
    """Files and folders with a step in their names. Beside a model, only folders that say so."""
    found: dict[int, Path] = {}
    with suppress(OSError):
        entries = [x for x in sorted(folder.iterdir()) if not x.name.startswith((".", "tmp"))]
        has_own = (
            any(path.name in TENSOR_FILES for path in entries) and (folder / "config.json").exists()
        )
        files = [] if has_own else list(filter(_holds_tensors, entries))
        folders = [(path.name, path) for path in entries if path.is_dir()]
        for name, path in [*((path.stem, path) for path in files), *folders]:
            if (step := _step_of(name, NAMED if has_own else NAMED + LOOSE)) is not None:
                found.setdefault(step, path)
        last = [folder] if has_own else [path for path in files if LATEST.fullmatch(path.stem)]
        found |= {FINAL: last[-1]} if found and last else {}
    places = {}
    for step in sorted(found)[-MOST:]:
        with suppress(OSError):  # it may have been removed meanwhile
            places[step] = _place(found[step])
    return places


def usual_first(places: dict[int, Place]) -> list[int]:
    """The latest first, but one of another size than most may be left over from another run."""
    sizes = {n: f"{max(place.stamp, default=[0])[0]:.2g}" for n, place in places.items()}
    counts = Counter(sizes.values())
    return sorted(places, key=lambda n: (2 * counts[sizes[n]] > len(places), n), reverse=True)


def _holds_tensors(path: Path) -> bool:
    others = (
        path.name.startswith(("optim", "scheduler", "rng", "training_args")) or "-of-" in path.name
    )
    return path.suffix in TENSOR_SUFFIXES and not others


def _step_of(name: str, patterns: tuple[str, ...]) -> int | None:
    number = next(filter(None, (re.search(each, name, re.I) for each in patterns)), None)
    step = int(number[1]) * (1000 if number[2] else 1) if number else None
    return step if step is not None and step < FINAL else None


def _place(path: Path) -> Place:
    """A folder with no config.json stands for the checkpoint file in it."""
    if path.is_dir() and not (path / "config.json").exists():
        path = next(filter(_holds_tensors, sorted(path.iterdir())), path)
    files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    stats = (each.stat() for each in files if each.suffix in (*TENSOR_SUFFIXES, ".json"))
    return Place(str(path), tuple((stat.st_size, stat.st_mtime_ns) for stat in stats))

"""Finds the checkpoints of a training run, and the step of each. Imports no torch."""

import re
from collections import Counter
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from headscope.language import Message
from headscope.models.loading.catalog import (
    TENSOR_FILES,
    TENSOR_SUFFIXES,
    cached_model,
    has_tokenizer,
    holds_tensors,
    hub_repo,
    local_path,
)

FINAL = 2**31 - 1  # stands for the model that a run's own folder holds
MOST = 2000  # checkpoints; the earlier ones are left out
NUMBER = r"(\d{1,3}(?:_000)+|\d{1,6}\.\d{1,3}(?=k)|\d{1,9})(k?)(?![\da-z])"
SCORE = re.compile(r"[-_ ]?(?:val[-_]?)?(?:loss|acc|ppl)[-_= ]?\d+(?:\.\d+)?", re.I)
DATE = re.compile(r"(20\d\d)[-_]([01]\d)[-_]([0-3]\d)")
NAMED = (
    rf"(?:step|iter(?:ation)?|batch)s?[-_=]?{NUMBER}",
    rf"(?:checkpoint|ckpt)(?:[-_]\d+)*[-_]{NUMBER}",
    rf"(?:checkpoint|ckpt){NUMBER}",
)
LOOSE = (rf"(?:^|[-_= ]|epoch){NUMBER}$", rf"[-_= ]{NUMBER}[-_ ][a-z_ -]+$")
EPOCH = (rf"ep(?:och)?[-_=]?{NUMBER}",)
LATEST = re.compile(r"ckpt|model|.*(final|last|latest)", re.I)
PYTHIA = re.compile(r"EleutherAI/pythia-[\d.]+[mb](-deduped)?")
PYTHIA_STEPS = (0, 1, 8, 64, 256, 512, 1000, 2000, 4000, 8000, 16000, 32000, 64000, 143000)


class Place(NamedTuple):
    """Where one training step's model is stored, with a stamp that changes if it is rewritten."""

    source: str
    stamp: tuple[tuple[int, int], ...] = ()  # the size and modification time of each file


def step_name(step: int) -> str:
    return Message("the final model") if step == FINAL else Message("step {step:,}", step=step)


class FolderSteps(NamedTuple):
    """What a folder of checkpoints holds."""

    places: dict[int, Place]  # by step, in order
    remarks: tuple[str, ...] = ()  # on what was left out or numbered anew


def checkpoints_in(folder: Path) -> FolderSteps:
    """Finds the files and folders in a folder that have a training step in their names.

    If the folder is itself a model, only subfolders named as a step or a checkpoint count.
    """
    try:
        entries = [x for x in sorted(folder.iterdir()) if not x.name.startswith((".", "tmp"))]
        has_own = any(x.name in TENSOR_FILES for x in entries) and (folder / "config.json").exists()
        files = [] if has_own else list(filter(holds_tensors, entries))
        names = {x: x.stem for x in files} | {x: x.name for x in entries if x.is_dir()}
    except OSError:
        return FolderSteps({})
    patterns = NAMED if has_own else NAMED + LOOSE
    named = {x: step for x, name in names.items() if (step := _step_of(name, patterns)) is not None}
    stepped = (x for x in named if _step_of(names[x], NAMED) is not None)
    epochs = {x: epoch for x in stepped if (epoch := _step_of(names[x], EPOCH)) is not None}
    steps = named | _counted_on(named, epochs)
    found = {step: path for path, step in reversed(steps.items())}
    last = (
        [folder] if has_own else [x for x in names if LATEST.fullmatch(names[x]) and _is_model(x)]
    )
    found |= {FINAL: last[-1]} if found and last else {}
    places = {}
    for step in sorted(found)[-MOST:]:
        with suppress(OSError):  # it may have been removed meanwhile
            places[step] = _place(found[step])

    used = {found[step] for step in places}
    remarks = []
    if places and (
        left_out := [x.name for x in names if x not in used and (x in named or _is_model(x))]
    ):
        shown = ", ".join(left_out[:3])
        more = len(left_out) - 3
        shown = Message("{shown} and {more:,} more", shown=shown, more=more) if more > 0 else shown
        remarks.append(
            Message(
                "Not on the timeline: {shown}. It takes the last {most:,} checkpoints that have a "
                "step of their own in their names.",
                shown=shown,
                most=MOST,
            )
        )
    if steps != named:
        remarks.append(
            Message("The steps start again in each epoch, so they are counted on from the last.")
        )
    return FolderSteps(places, tuple(remarks))


def _counted_on(steps: dict[Path, int], epochs: dict[Path, int]) -> dict[Path, int]:
    """Renumbers steps that restart in each epoch, so they go on from the epoch before."""
    counted = dict[Path, int]()
    last = -1
    for _, group in groupby(sorted(epochs, key=epochs.__getitem__), epochs.__getitem__):
        own = {path: steps[path] for path in group}
        first = min(own.values())
        offset = 0 if first > last else last + (first == 0)
        counted |= {path: step + offset for path, step in own.items()}
        last = max(own.values()) + offset
    return counted


def usual_first(places: dict[int, Place]) -> list[int]:
    """Orders steps latest first. Those of an unusual size, perhaps from another run, come last."""
    sizes = {n: f"{max(place.stamp, default=[0])[0]:.2g}" for n, place in places.items()}
    counts = Counter(sizes.values())
    return sorted(places, key=lambda n: (2 * counts[sizes[n]] > len(places), n), reverse=True)


def _is_model(path: Path) -> bool:
    with suppress(OSError):
        return not path.is_dir() or any(map(holds_tensors, path.iterdir()))
    return False


def _step_of(name: str, patterns: tuple[str, ...]) -> int | None:
    """Reads the step in a name, or None. Scores are ignored, and a date counts as one number."""
    name = DATE.sub(r"\1\2\3", SCORE.sub("", name))
    number = next(filter(None, (re.search(each, name, re.I) for each in patterns)), None)
    step = round(float(number[1]) * (1000 if number[2] else 1)) if number else None
    return step if step is not None and step < FINAL else None


def _place(path: Path) -> Place:
    """Returns a checkpoint's `Place`. A folder with no config.json stands for the file in it."""
    if path.is_dir() and not (path / "config.json").exists():
        held = filter(holds_tensors, sorted(path.iterdir()))
        path = min(held, key=lambda each: not LATEST.fullmatch(each.stem), default=path)
    files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    stats = (each.stat() for each in files if each.suffix in (*TENSOR_SUFFIXES, ".json"))
    return Place(str(path), tuple((stat.st_size, stat.st_mtime_ns) for stat in stats))


def lacks_tokenizer(source: str) -> bool:
    """Whether a model on this machine has no tokenizer with it, and so would be given GPT-2's."""
    repo = hub_repo(source)
    if (path := cached_model(repo) if repo else local_path(source)) is None:
        return False
    places = [path, *(Path(each.source) for each in checkpoints_in(path).places.values())]
    return not any(has_tokenizer(each if each.is_dir() else each.parent) for each in places)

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
MAX_CHECKPOINTS = 2000  # the earlier ones are left out
NUMBER = r"(\d{1,3}(?:_000)+|\d{1,6}\.\d{1,3}(?=k)|\d{1,9})(k?)(?![\da-z])"
SCORE = re.compile(r"[-_ ]?(?:val[-_]?)?(?:loss|acc|ppl)[-_= ]?\d+(?:\.\d+)?", re.I)
DATE = re.compile(r"(20\d\d)[-_]([01]\d)[-_]([0-3]\d)")
STEP_PATTERNS = (
    rf"(?:step|iter(?:ation)?|batch)s?[-_=]?{NUMBER}",
    rf"(?:checkpoint|ckpt)(?:[-_]\d+)*[-_]{NUMBER}",
    rf"(?:checkpoint|ckpt){NUMBER}",
)
BARE_NUMBER_PATTERNS = (rf"(?:^|[-_= ]|epoch){NUMBER}$", rf"[-_= ]{NUMBER}[-_ ][a-z_ -]+$")
EPOCH_PATTERNS = (rf"ep(?:och)?[-_=]?{NUMBER}",)
FINAL_NAME = re.compile(r"ckpt|model|.*(final|last|latest)", re.I)
PYTHIA = re.compile(r"EleutherAI/pythia-[\d.]+[mb](-deduped)?")
PYTHIA_STEPS = (0, 1, 8, 64, 256, 512, 1000, 2000, 4000, 8000, 16000, 32000, 64000, 143000)


class FileStamp(NamedTuple):
    """What changes about a file when it is rewritten."""

    size: int
    mtime_ns: int


class StepLocation(NamedTuple):
    """Where one training step's model is stored, with a stamp that changes if it is rewritten."""

    source: str
    stamp: tuple[FileStamp, ...] = ()


def step_name(step: int) -> str:
    return Message("the final model") if step == FINAL else Message("step {step:,}", step=step)


class FolderSteps(NamedTuple):
    """What a folder of checkpoints holds."""

    locations: dict[int, StepLocation]  # by step, in order
    remarks: tuple[str, ...] = ()  # sentences about what was left out or renumbered


def checkpoints_in(folder: Path) -> FolderSteps:
    """Finds the files and folders in a folder that have a training step in their names.

    If the folder is itself a model, only subfolders named as a step or a checkpoint count.
    """
    try:
        entries = [
            path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "tmp"))
        ]
        has_weights = any(path.name in TENSOR_FILES for path in entries)
        is_model_folder = has_weights and (folder / "config.json").exists()
        files = [] if is_model_folder else list(filter(holds_tensors, entries))
        names = {path: path.stem for path in files}
        names |= {path: path.name for path in entries if path.is_dir()}
    except OSError:
        return FolderSteps({})

    patterns = STEP_PATTERNS if is_model_folder else STEP_PATTERNS + BARE_NUMBER_PATTERNS
    steps_in_names: dict[Path, int] = {}
    epochs: dict[Path, int] = {}
    for path, name in names.items():
        step = _parse_step(name, patterns)
        if step is None:
            continue
        steps_in_names[path] = step
        epoch = _parse_step(name, EPOCH_PATTERNS)
        if epoch is not None and _parse_step(name, STEP_PATTERNS) is not None:
            epochs[path] = epoch
    steps = steps_in_names | _global_steps(steps_in_names, epochs)
    path_by_step = {step: path for path, step in reversed(steps.items())}  # the first path wins
    if is_model_folder:
        final_paths = [folder]
    else:
        final_paths = [
            path for path, name in names.items() if FINAL_NAME.fullmatch(name) and _is_model(path)
        ]
    if path_by_step and final_paths:
        path_by_step[FINAL] = final_paths[-1]
    locations = {}
    for step in sorted(path_by_step)[-MAX_CHECKPOINTS:]:
        with suppress(OSError):  # it may have been removed meanwhile
            locations[step] = _locate(path_by_step[step])
    used_paths = {path_by_step[step] for step in locations}
    left_out = []
    if locations:
        unused_paths = (path for path in names if path not in used_paths)
        left_out = [path.name for path in unused_paths if path in steps_in_names or _is_model(path)]

    remarks = []
    if left_out:
        names_text = ", ".join(left_out[:3])
        n_more = len(left_out) - 3
        if n_more > 0:
            names_text = Message("{shown} and {more:,} more", shown=names_text, more=n_more)
        remarks.append(
            Message(
                "Not on the timeline: {shown}. It takes the last {most:,} checkpoints that have a "
                "step of their own in their names.",
                shown=names_text,
                most=MAX_CHECKPOINTS,
            )
        )
    if steps != steps_in_names:
        remarks.append(
            Message("The steps start again in each epoch, so they are counted on from the last.")
        )
    return FolderSteps(locations, tuple(remarks))


def _global_steps(steps: dict[Path, int], epochs: dict[Path, int]) -> dict[Path, int]:
    """Renumbers steps that restart in each epoch, so that they continue from the epoch before."""
    renumbered: dict[Path, int] = {}
    last_step = -1
    for _, group in groupby(sorted(epochs, key=epochs.__getitem__), epochs.__getitem__):
        epoch_steps = {path: steps[path] for path in group}
        first_step = min(epoch_steps.values())
        if first_step > last_step:
            offset = 0
        elif first_step == 0:
            offset = last_step + 1
        else:
            offset = last_step
        renumbered |= {path: step + offset for path, step in epoch_steps.items()}
        last_step = max(epoch_steps.values()) + offset
    return renumbered


def opening_order(locations: dict[int, StepLocation]) -> list[int]:
    """Orders steps latest first. Those of an unusual size, perhaps from another run, come last."""
    sizes = {}  # of each step's largest file, to two significant digits
    for step, location in locations.items():
        largest = max((file.size for file in location.stamp), default=0)
        sizes[step] = f"{largest:.2g}"
    counts = Counter(sizes.values())

    def has_majority_size(step: int) -> bool:
        return 2 * counts[sizes[step]] > len(locations)

    return sorted(locations, key=lambda step: (has_majority_size(step), step), reverse=True)


def _is_model(path: Path) -> bool:
    with suppress(OSError):
        return not path.is_dir() or any(map(holds_tensors, path.iterdir()))
    return False


def _parse_step(name: str, patterns: tuple[str, ...]) -> int | None:
    """Reads the step in a name, or None. Scores are ignored, and a date counts as one number."""
    name = DATE.sub(r"\1\2\3", SCORE.sub("", name))
    match = next(filter(None, (re.search(pattern, name, re.I) for pattern in patterns)), None)
    if not match:
        return None
    digits, thousands_suffix = match.groups()
    step = round(float(digits) * (1000 if thousands_suffix else 1))
    return step if step < FINAL else None


def _locate(path: Path) -> StepLocation:
    """Returns a checkpoint's location. A folder with no config.json stands for the file in it."""
    if path.is_dir() and not (path / "config.json").exists():
        weights_files = filter(holds_tensors, sorted(path.iterdir()))
        path = min(
            weights_files, key=lambda file: not FINAL_NAME.fullmatch(file.stem), default=path
        )
    files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
    stats = (file.stat() for file in files if file.suffix in (*TENSOR_SUFFIXES, ".json"))
    return StepLocation(
        str(path), tuple(FileStamp(stat.st_size, stat.st_mtime_ns) for stat in stats)
    )


def lacks_tokenizer(source: str) -> bool:
    """Whether a model on this machine has no tokenizer with it, and so would be given GPT-2's."""
    repo = hub_repo(source)
    path = cached_model(repo) if repo else local_path(source)
    if path is None:
        return False
    checkpoints = [Path(location.source) for location in checkpoints_in(path).locations.values()]
    folders = (item if item.is_dir() else item.parent for item in (path, *checkpoints))
    return not any(map(has_tokenizer, folders))

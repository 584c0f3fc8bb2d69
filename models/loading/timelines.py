"""Opening a source with its timeline: a recipe, a folder of checkpoints, or a Pythia."""

import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

import torch
from cachetools import LRUCache

from headscope.language import Message, join_with_commas
from headscope.models.assumptions import LoadOptions, NeedsError, Setting
from headscope.models.core.config import Config
from headscope.models.errors import HeadscopeError
from headscope.models.loading import catalog
from headscope.models.loading.load import load_work
from headscope.models.loading.steps import (
    PYTHIA,
    PYTHIA_STEPS,
    FolderSteps,
    StepLocation,
    checkpoints_in,
    opening_order,
    step_name,
)
from headscope.models.runs.model import Model
from headscope.models.training.recipe import Recipe
from headscope.models.training.run import TrainingRun
from headscope.models.training.timeline import Timeline
from headscope.models.work import Work

MODEL_CACHE_SIZE = 2  # how many models stay in memory, beside the one on screen
INFERRED = Setting.HEADS, Setting.ACTIVATION, Setting.WINDOW, Setting.ROTARY, Setting.DIVISOR


class StoredTimeline(Timeline):
    """A timeline whose steps are each a separate model on disk."""

    def __init__(self, title: str, options: LoadOptions, device: str | torch.device) -> None:
        self.title = title
        self.steps = []
        self.damaged = {}
        self.locations: dict[int, StepLocation] = {}
        self.first_error: HeadscopeError | None = None  # set only while no step has opened
        self._options = options
        self._device = device
        self._model_cache: LRUCache[StepLocation, Model] = LRUCache(MODEL_CACHE_SIZE)
        self._config: Config | None = None
        self._load_seconds = 0.0  # of the quickest load so far
        self._fingerprints: dict[StepLocation, str] = {}

    @property
    def remarks(self) -> list[str]:
        """A sentence naming steps with identical weights, among those that have been opened."""
        steps_by_fingerprint = defaultdict(list)
        for step, location in self.locations.items():
            steps_by_fingerprint[self._fingerprints.get(location, step)].append(step)
        duplicates = next(
            (steps for steps in steps_by_fingerprint.values() if len(steps) > 1), None
        )
        if duplicates is None:
            return []
        names = join_with_commas(map(step_name, duplicates[:4]))
        if len(duplicates) > 4:
            names = Message("{names} and more", names=names)
        return [
            Message(
                "These have the very same weights, so nothing changes between them: {names}.",
                names=names,
            )
        ]

    def stamp(self, step: int) -> Hashable:
        return self.locations[step]

    def seconds(self, step: int) -> float:
        return 0.0 if self.locations[step] in self._model_cache else self._load_seconds

    def open(self, step: int) -> Work[Model | None]:
        location = self.locations[step]
        start_time = time.perf_counter()
        if location in self._model_cache:
            return self._model_cache[location]
        if len(self._model_cache) == MODEL_CACHE_SIZE:
            self._model_cache.popitem()  # first, to make room
        try:
            model = yield from load_work(location.source, self.given_for(location), self._device)
            expected_config = replace(self._config or model.config, start_id=model.config.start_id)
            if model.config != expected_config:
                raise HeadscopeError("It is not the same kind of model as the other steps.")
        except HeadscopeError as error:
            if self.locations.get(step) == location:
                self.damaged[step] = str(error)
            if self._config:
                self.first_error = None
            elif not self.first_error:
                self.first_error = error
            return None
        if self.locations.get(step) != location:  # it was removed or rewritten meanwhile
            return None
        self.cache_model(step, model)
        self._load_seconds = min(
            self._load_seconds or float("inf"), time.perf_counter() - start_time
        )
        return model

    def cache_model(self, step: int, model: Model) -> None:
        """Caches a step's model, and adopts its inferred settings for the other steps."""
        self._model_cache[self.locations[step]] = model
        self._config = model.config
        self._fingerprints[self.locations[step]] = model.metadata.fingerprint
        self.first_error = None
        # The early steps of a run are too little trained for their settings to be inferred.
        config = model.config
        is_unrecorded = model.metadata.leaves_open
        options = self._options
        if is_unrecorded(Setting.HEADS):
            options = replace(options, n_heads=config.n_heads)
        if is_unrecorded(Setting.ACTIVATION):
            options = replace(options, activation=config.activation)
        if is_unrecorded(Setting.DIVISOR):
            options = replace(options, divisor=config.scoring(0).divisor)
            self._config = replace(config, divisor=options.divisor)
        if Path(self.locations[step].source).is_file():
            options = replace(options, window=config.window_sizes)
        self._options = options

    def given_for(self, location: StepLocation) -> LoadOptions:
        """Returns the options that a step is loaded with."""
        return self._options


class CheckpointTimeline(StoredTimeline):
    """The timeline of a folder of checkpoints, which may still be growing."""

    def __init__(self, folder: Path, options: LoadOptions, device: str | torch.device) -> None:
        super().__init__(folder.name, options, device)
        self._folder = folder
        self._last_scan = checkpoints_in(folder)
        self.refresh()

    @property
    def remarks(self) -> list[str]:
        return [*self._last_scan.remarks, *super().remarks]

    def refresh(self) -> None:
        """Adopts the last scan. A damaged step is retried if it changed: it may be whole now."""
        previous = self.locations
        self.locations = self._last_scan.locations
        self.steps = list(self.locations)
        self.damaged = {
            step: error
            for step, error in self.damaged.items()
            if previous[step] == self.locations.get(step)
        }

    def scan(self) -> bool:
        previous = self._last_scan
        self._last_scan = checkpoints_in(self._folder)
        return self._last_scan != FolderSteps(self.locations, previous.remarks)

    def given_for(self, location: StepLocation) -> LoadOptions:
        """Returns a step's load options, with the run's shared tokenizer if the step has none."""
        path = Path(location.source)
        lacks_tokenizer = self._options.tokenizer is None and not catalog.has_tokenizer(path)
        if lacks_tokenizer and path.is_dir() and catalog.has_tokenizer(self._folder):
            return replace(self._options, tokenizer=str(self._folder))
        return self._options


class RevisionTimeline(StoredTimeline):
    """The timeline of a Pythia model's revisions on the hub. The main revision is the last step."""

    def __init__(
        self, source: str, repo: str, options: LoadOptions, device: str | torch.device
    ) -> None:
        super().__init__(catalog.title_of(source), options, device)
        self.locations = {step: StepLocation(f"{repo}@step{step}") for step in PYTHIA_STEPS[:-1]}
        self.locations[PYTHIA_STEPS[-1]] = StepLocation(source)
        self.steps = list(self.locations)
        self._downloaded = {
            step
            for step, location in self.locations.items()
            if not catalog.needs_download(location.source)
        }

    def is_downloaded(self, step: int) -> bool:
        return step in self._downloaded

    def cache_model(self, step: int, model: Model) -> None:
        super().cache_model(step, model)
        self._downloaded.add(step)


def open_work(
    source: str, options: LoadOptions, device: str | torch.device
) -> Work[tuple[Model, Timeline | None]]:
    """Opens a source as a model and its timeline, if any. A recipe gives an untrained model."""
    if recipe := Recipe.named(source):
        run = TrainingRun(recipe)
        return run.model(), run
    path = catalog.local_path(source)
    checkpoints = CheckpointTimeline(path, options, device) if path else None
    if checkpoints and checkpoints.steps:
        for step in opening_order(checkpoints.locations):
            if latest := (yield from checkpoints.open(step)):
                return latest, checkpoints
            error = checkpoints.first_error
            if isinstance(error, NeedsError) and error.setting in INFERRED:
                break  # an earlier step would tell even less
        assert checkpoints.first_error
        raise checkpoints.first_error
    model = yield from load_work(source, options, device)
    repo = catalog.hub_repo(source)
    if not (repo and repo.revision == "main" and PYTHIA.fullmatch(repo.id)):
        return model, None
    revisions = RevisionTimeline(source, repo.id, options, device)
    revisions.cache_model(revisions.steps[-1], model)
    return model, revisions

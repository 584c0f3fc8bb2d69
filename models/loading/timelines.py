"""Opening a source with its timeline: a recipe, a folder of checkpoints, or a Pythia."""

import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

import torch
from cachetools import LRUCache

from headscope.language import Message, with_commas
from headscope.models.assumptions import LoadOptions, NeedsError, Setting
from headscope.models.core.config import Config
from headscope.models.errors import HeadscopeError
from headscope.models.loading import catalog
from headscope.models.loading.load import load_work
from headscope.models.loading.steps import (
    PYTHIA,
    PYTHIA_STEPS,
    FolderSteps,
    Place,
    checkpoints_in,
    step_name,
    usual_first,
)
from headscope.models.runs.model import Model
from headscope.models.training.recipe import Recipe
from headscope.models.training.run import TrainingRun
from headscope.models.training.timeline import Timeline
from headscope.models.work import Work

HELD = 2  # how many models stay in memory, beside the one on screen
MEASURED = Setting.HEADS, Setting.ACTIVATION, Setting.WINDOW, Setting.ROTARY, Setting.DIVISOR


class Stored(Timeline):
    """A timeline whose steps are each a separate model on disk."""

    def __init__(self, title: str, given: LoadOptions, device: str | torch.device) -> None:
        self.title = title
        self.steps = []
        self.damaged = {}
        self.places: dict[int, Place] = {}
        self.refusal: HeadscopeError | None = None  # the first error, while no step has opened
        self._given = given
        self._device = device
        self._held: LRUCache[Place, Model] = LRUCache(HELD)
        self._config: Config | None = None
        self._seconds = 0.0
        self._fingerprints: dict[Place, str] = {}

    @property
    def remarks(self) -> list[str]:
        """A sentence naming steps with identical weights, among those that have been opened."""
        alike = defaultdict(list)
        for step, place in self.places.items():
            alike[self._fingerprints.get(place, step)].append(step)
        copies = next((steps for steps in alike.values() if len(steps) > 1), None)
        if copies is None:
            return []
        names = with_commas(map(step_name, copies[:4]))
        names = Message("{names} and more", names=names) if len(copies) > 4 else names
        return [
            Message(
                "These have the very same weights, so nothing changes between them: {names}.",
                names=names,
            )
        ]

    def stamp(self, step: int) -> Hashable:
        return self.places[step]

    def seconds(self, step: int) -> float:
        return 0.0 if self.places[step] in self._held else self._seconds

    def open(self, step: int) -> Work[Model | None]:
        place = self.places[step]
        began = time.monotonic()
        if place in self._held:
            return self._held[place]
        if len(self._held) == HELD:
            self._held.popitem()  # first, to make room
        try:
            model = yield from load_work(place.source, self.given_for(place), self._device)
            if model.config != replace(
                self._config or model.config, start_id=model.config.start_id
            ):
                raise HeadscopeError("It is not the same kind of model as the other steps.")
        except HeadscopeError as error:
            if self.places.get(step) == place:
                self.damaged[step] = str(error)
            self.refusal = None if self._config else self.refusal or error
            return None
        if self.places.get(step) != place:  # it was removed or rewritten meanwhile
            return None
        self.hold(step, model)
        self._seconds = min(self._seconds or float("inf"), time.monotonic() - began)
        return model

    def hold(self, step: int, model: Model) -> None:
        self._held[self.places[step]] = model
        self._config = model.config
        self._fingerprints[self.places[step]] = model.about.fingerprint
        self.refusal = None
        # The early steps of a run tell too little to be measured, so they follow this one.
        config = model.config
        is_open = model.about.leaves_open
        given = self._given
        if is_open(Setting.HEADS):
            given = replace(given, n_heads=config.n_heads)
        if is_open(Setting.ACTIVATION):
            given = replace(given, activation=config.activation)
        if is_open(Setting.DIVISOR):
            given = replace(given, divisor=config.scoring(0).divisor)
            self._config = replace(config, divisor=given.divisor)
        if Path(self.places[step].source).is_file():
            given = replace(given, window=config.window_sizes)
        self._given = given

    def given_for(self, place: Place) -> LoadOptions:
        return self._given


class Checkpoints(Stored):
    """The timeline of a folder of checkpoints, which may still be growing."""

    def __init__(self, folder: Path, given: LoadOptions, device: str | torch.device) -> None:
        super().__init__(folder.name, given, device)
        self._folder = folder
        self._found = checkpoints_in(folder)
        self.refresh()

    @property
    def remarks(self) -> list[str]:
        return [*self._found.remarks, *super().remarks]

    def refresh(self) -> None:
        """Takes up the steps found. A damaged one is retried if changed: it may be complete now."""
        before = self.places
        self.places = self._found.places
        self.steps = list(self.places)
        self.damaged = {n: x for n, x in self.damaged.items() if before[n] == self.places.get(n)}

    def look(self) -> bool:
        before = self._found
        self._found = checkpoints_in(self._folder)
        return self._found != FolderSteps(self.places, before.remarks)

    def given_for(self, place: Place) -> LoadOptions:
        """Returns a step's load options, with the run's shared tokenizer if the step has none."""
        lacks = self._given.tokenizer is None and not catalog.has_tokenizer(Path(place.source))
        shared = lacks and Path(place.source).is_dir() and catalog.has_tokenizer(self._folder)
        return replace(self._given, tokenizer=str(self._folder)) if shared else self._given


class Revisions(Stored):
    """The timeline of a Pythia model's revisions on the hub. The main revision is the last step."""

    def __init__(
        self, source: str, repo: str, given: LoadOptions, device: str | torch.device
    ) -> None:
        super().__init__(catalog.title_of(source), given, device)
        self.places = {step: Place(f"{repo}@step{step}") for step in PYTHIA_STEPS[:-1]}
        self.places[PYTHIA_STEPS[-1]] = Place(source)
        self.steps = list(self.places)
        self._here = {n for n, x in self.places.items() if not catalog.needs_download(x.source)}

    def is_here(self, step: int) -> bool:
        return step in self._here

    def hold(self, step: int, model: Model) -> None:
        super().hold(step, model)
        self._here.add(step)


def open_work(
    source: str, given: LoadOptions, device: str | torch.device
) -> Work[tuple[Model, Timeline | None]]:
    """Opens a source as a model and its timeline, if any. A recipe gives an untrained model."""
    if recipe := Recipe.named(source):
        run = TrainingRun(recipe)
        return run.model(), run
    if (path := catalog.local_path(source)) and (folder := Checkpoints(path, given, device)).steps:
        for step in usual_first(folder.places):
            if latest := (yield from folder.open(step)):
                return latest, folder
            if isinstance(folder.refusal, NeedsError) and folder.refusal.setting in MEASURED:
                break  # an earlier step would tell even less
        assert folder.refusal
        raise folder.refusal
    model = yield from load_work(source, given, device)
    repo = catalog.hub_repo(source)
    if not (repo and repo.revision == "main" and PYTHIA.fullmatch(repo.id)):
        return model, None
    revisions = Revisions(source, repo.id, given, device)
    revisions.hold(revisions.steps[-1], model)
    return model, revisions

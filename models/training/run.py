"""A tiny model, trained from scratch and kept every few steps."""

from functools import partial
from os import PathLike
from pathlib import Path
from random import Random

from headscope.language import Message
from headscope.models.core.fingerprint import checksum_of, fingerprint_of
from headscope.models.core.parameters import snapshot, tensors_in
from headscope.models.core.torch_defaults import default_torch_settings, differentiating
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.formats import native
from headscope.models.runs.loaded import About
from headscope.models.runs.model import Model
from headscope.models.tokenizers.words import WordTokenizer
from headscope.models.training.descent import Batch, Descent
from headscope.models.training.recipe import Recipe
from headscope.models.training.tasks import TASKS
from headscope.models.training.timeline import Timeline
from headscope.models.training.verdict import Verdict, findings_of, judge
from headscope.models.work import Progress, ResumableWork, Work, finish

EVERY = 10  # steps
HELD_OUT = 128  # texts
REFERENCE = 64  # texts


class TrainingRun(Timeline):
    """The training of one tiny model, with a snapshot and its accuracy every few steps."""

    def __init__(self, recipe: Recipe) -> None:
        task = TASKS[recipe.task]
        random = Random("reference")
        self.recipe = recipe
        self.title = recipe.title
        self.length = task.steps
        self.words = list(task.words)
        self.planned = range(0, task.steps + 1, EVERY)
        self.steps = []
        self.damaged = {}
        self.accuracy = list[float]()
        texts = [" ".join(task.draw(random).words) for _ in range(REFERENCE)]
        self._tokenizer = WordTokenizer(task.words, texts)
        self._kept: dict[int, Transformer] = {}
        with differentiating(), default_torch_settings():
            self._held = Batch.drawn(task, self._tokenizer, Random("held out"), HELD_OUT, test=True)
        self._descent = Descent(recipe, self._tokenizer)
        self._keep(0)
        self.training = ResumableWork(self._train)

    def __repr__(self) -> str:
        return f"<{self.title}: {self.accuracy[-1]:.0%} after {self.steps[-1]} steps>"

    def model(self, step: int | None = None) -> Model:
        """Returns the model as it was at one of `steps`, by default the last."""
        step = self.steps[-1] if step is None else step
        if not is_integer(step) or step not in self._kept:
            raise HeadscopeError(
                "Step {step} was not kept. Choose from 0 to {last}, in {every}s.",
                step=brief(step),
                last=self.steps[-1],
                every=EVERY,
            )
        transformer = self._kept[step]
        fingerprint = fingerprint_of(map(checksum_of, tensors_in(transformer.parameters)))
        findings = partial(findings_of, self.recipe.task, transformer, self._held)
        return Model(
            transformer, self._tokenizer, About(self.title, fingerprint=fingerprint), findings
        )

    def save(self, folder: str | PathLike[str], step: int | None = None) -> None:
        """Saves the model at a step, by default the last, as a new folder that `load` opens."""
        native.write_new(self.model(step), Path(folder))

    def open(self, step: int) -> Work[Model]:
        yield from ()
        return self.model(step)

    def _train(self) -> Work[Verdict]:
        for step in range(self.steps[-1] + 1, self.length + 1):
            self._descent.step()
            if kept := step % EVERY == 0:
                self._keep(step)
            yield Progress(
                Message("Training"), step / self.length, Verdict(None, None) if kept else None
            )
        with default_torch_settings():
            return judge(self._kept[self.length], self._held)

    def _keep(self, step: int) -> None:
        live = self._descent.transformer
        with (
            differentiating(),
            default_torch_settings(),
        ):  # so that gradients can pass through it later
            self._kept[step] = Transformer(live.config, snapshot(live.parameters))
            self.accuracy.append(self._held.accuracy(self._kept[step]))
        self.steps.append(step)


def train_tiny(
    task: str, *, layers: int | None = None, heads: int = 2, width: int | None = None, seed: int = 0
) -> TrainingRun:
    """Trains a tiny model on the task "article" or "copy". `width` is that of a query and a key."""
    run = TrainingRun(Recipe.of(task, layers, heads, width, seed))
    finish(run.training.work())
    return run

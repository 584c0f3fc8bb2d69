"""A tiny model, trained from scratch, with a snapshot every few steps."""

from functools import partial
from os import PathLike
from pathlib import Path
from random import Random

from headscope.language import Message
from headscope.models.core.fingerprint import checksum_of, fingerprint_of
from headscope.models.core.parameters import snapshot, tensors_in
from headscope.models.core.torch_defaults import default_torch_settings, gradients_enabled
from headscope.models.core.transformer import Transformer
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.formats import native
from headscope.models.runs.loaded import ModelMetadata
from headscope.models.runs.model import Model
from headscope.models.tokenizers.words import WordTokenizer
from headscope.models.training.descent import Batch, Trainer
from headscope.models.training.recipe import Recipe
from headscope.models.training.task_heads import TaskHeads, describe_task_heads, find_task_heads
from headscope.models.training.tasks import TASKS
from headscope.models.training.timeline import Timeline
from headscope.models.work import Progress, ResumableWork, Work, finish

SNAPSHOT_INTERVAL = 10  # steps
N_HELD_OUT_TEXTS = 128
N_REFERENCE_TEXTS = 64


class TrainingRun(Timeline):
    """The training of one tiny model, with a snapshot and its accuracy every few steps."""

    def __init__(self, recipe: Recipe) -> None:
        task = TASKS[recipe.task]
        rng = Random("reference")
        self.recipe = recipe
        self.title = recipe.title
        self.length = task.steps
        self.words = list(task.words)
        self.planned = range(0, task.steps + 1, SNAPSHOT_INTERVAL)
        self.steps = []
        self.damaged = {}
        self.accuracy = list[float]()
        texts = [" ".join(task.draw_text(rng).words) for _ in range(N_REFERENCE_TEXTS)]
        self._tokenizer = WordTokenizer(task.words, texts)
        self._snapshots: dict[int, Transformer] = {}
        with gradients_enabled(), default_torch_settings():
            self._held_out = Batch.sample(
                task, self._tokenizer, Random("held out"), N_HELD_OUT_TEXTS, test=True
            )
        self._trainer = Trainer(recipe, self._tokenizer)
        self._take_snapshot(0)
        self.training = ResumableWork(self._train)

    def __repr__(self) -> str:
        return f"<{self.title}: {self.accuracy[-1]:.0%} after {self.steps[-1]} steps>"

    def model(self, step: int | None = None) -> Model:
        """Returns the model as it was at one of `steps`, by default the last."""
        step = self.steps[-1] if step is None else step
        if not is_integer(step) or step not in self._snapshots:
            raise HeadscopeError(
                "Step {step} was not kept. Choose from 0 to {last}, in {every}s.",
                step=brief(step),
                last=self.steps[-1],
                every=SNAPSHOT_INTERVAL,
            )
        transformer = self._snapshots[step]
        fingerprint = fingerprint_of(map(checksum_of, tensors_in(transformer.parameters)))
        findings = partial(describe_task_heads, self.recipe.task, transformer, self._held_out)
        return Model(
            transformer,
            self._tokenizer,
            ModelMetadata(self.title, fingerprint=fingerprint),
            findings,
        )

    def save(self, folder: str | PathLike[str], step: int | None = None) -> None:
        """Saves the model at a step, by default the last, as a new folder that `load` opens."""
        native.write_new(self.model(step), Path(folder))

    def open(self, step: int) -> Work[Model]:
        yield from ()  # a generator with no progress to report
        return self.model(step)

    def _train(self) -> Work[TaskHeads]:
        for step in range(self.steps[-1] + 1, self.length + 1):
            self._trainer.step()
            partial_result = None
            if step % SNAPSHOT_INTERVAL == 0:
                self._take_snapshot(step)
                partial_result = TaskHeads(None, None)  # signals that there is a new step to show
            yield Progress(Message("Training"), step / self.length, partial_result)
        with default_torch_settings():
            return find_task_heads(self._snapshots[self.length], self._held_out)

    def _take_snapshot(self, step: int) -> None:
        live = self._trainer.transformer
        # Not in inference mode, so that gradients can pass through the snapshot later.
        with gradients_enabled(), default_torch_settings():
            self._snapshots[step] = Transformer(live.config, snapshot(live.parameters))
            self.accuracy.append(self._held_out.accuracy(self._snapshots[step]))
        self.steps.append(step)


def train_tiny(
    task: str, *, layers: int | None = None, heads: int = 2, width: int | None = None, seed: int = 0
) -> TrainingRun:
    """Trains a tiny model on the task "article" or "copy". `width` is that of a query and a key."""
    run = TrainingRun(Recipe.of(task, layers, heads, width, seed))
    finish(run.training.work())
    return run

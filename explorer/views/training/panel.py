"""The panel that draws the Training view."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFileDialog

from headscope.explorer.compute.results import NoResult
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.finding import Finding, FindingView, Statement
from headscope.explorer.panels.timeline import choose_step
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.registry import View
from headscope.explorer.views.training import content
from headscope.explorer.views.training.choices import LEARNING, training
from headscope.explorer.views.training.form import RecipeForm
from headscope.language import tr
from headscope.models.errors import HeadscopeError
from headscope.models.loading.steps import checkpoints_in
from headscope.models.training.recipe import Recipe
from headscope.models.training.tasks import TASKS
from headscope.widgets.base.layout import column, row
from headscope.widgets.charts.curves import Curves
from headscope.widgets.controls.buttons import MenuButton, add_action, button
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.compute.timeline_cursor import TimelineInfo
    from headscope.explorer.views.training.compute import TrainingResult


class TrainingView(FindingView["TrainingResult"]):
    """Shows the training curves, with the form that trains a tiny model."""

    view = View.TRAINING

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        self._context = context
        self.form = RecipeForm()
        self.finding = Finding(context, self.view, LEARNING)
        self.train = button(
            tr("Train"), tr("Train a tiny model from scratch, and open it"), self._train
        )
        self.more = MenuButton(tr("Run"), tr("Open a run of your own, or save this one"))
        tip = tr("A folder of files or folders with step numbers in their names")
        add_action(self.more.menu(), tr("Open a folder of checkpoints…"), tip, self._ask_run)
        tip = tr("Save the step on screen as a folder, which headscope opens as a model")
        self.save = add_action(self.more.menu(), tr("Save this model…"), tip, self._ask_where)
        self.curves = Curves()
        self.words = Label(look="note")
        Landmark.CURVES.mark(self.curves)
        Landmark.RECIPE.mark(self.train)
        self._awaited: Recipe | None = None  # the run whose head is to be chosen at its end
        self.runs: list[TimelineInfo] = []  # the tiny run before this one, and this one
        buttons = row(self.form.task, self.train, None, self.more)
        layout = column(buttons, self.form, self.finding, self.curves, self.words, spacing=5)
        layout.setStretchFactor(self.curves, 1)
        self.setLayout(layout)
        self.curves.chosen.connect(partial(choose_step, store))
        store.framed.connect(self._note_run)
        self._note_run()

    def show_nothing(self, hint: str) -> None:
        self.curves.hint = hint
        self.curves.show_curves(None)
        self.words.setText("")
        self.save.setEnabled(False)

    def explain(self, frame: Frame, why: NoResult) -> None:
        """Says why there is no result, without a warning: most models have no timeline."""
        self.finding.say(frame, Statement(why.headline, why.problem), example=True)

    def show_result(self, frame: Frame, focus: Focus, followed: TrainingResult) -> None:
        self._note_run()
        recipe = frame.timeline and frame.timeline.recipe
        earlier = self.runs[:-1]
        self.finding.say(frame, content.said(frame, followed))
        self.curves.show_curves(content.curves(frame, followed, earlier[0] if earlier else None))
        self.words.setText(
            tr("Its words: {words}.", words=", ".join(TASKS[recipe.task].words)) if recipe else ""
        )
        self.save.setEnabled(bool(recipe))

    def _note_run(self) -> None:
        frame = self.store.frame
        if frame and (run := frame.timeline) and run.recipe:
            if not (self.runs and self.runs[-1].recipe == run.recipe):
                self.form.show_recipe(run.recipe)
            self.runs = [*[x for x in self.runs if x.recipe != run.recipe][-1:], run]
            if run.recipe == self._awaited and run.verdict:
                self._awaited = None
                if run.verdict.telling:
                    QTimer.singleShot(
                        0, self, partial(self.store.choose_head, run.verdict.telling.head)
                    )

    def _train(self) -> None:
        """Trains the form's recipe. The text stays if the task is the same, but no masks do."""
        store = self.store
        recipe = self.form.recipe
        now = store.frame and store.frame.timeline
        state = training(recipe)
        same_task = bool(now and now.recipe and now.recipe.task is recipe.task)
        self._awaited = recipe
        again = state.model == store.state.model
        if same_task:
            state = replace(store.state, model=state.model, step=None, masks=(), rule_heads=0)
            store.set(state, UndoLabel.TRAINING, supplied=True)
        else:
            store.document.begin(state, UndoLabel.TRAINING)
        if again:
            self._context.reload()

    def _ask_run(self) -> None:
        if not (name := QFileDialog.getExistingDirectory(self, tr("Open a folder of checkpoints"))):
            return
        if checkpoints_in(folder := Path(name).absolute()).places:
            self._context.open(ModelChoice(str(folder)))
        else:
            self.store.complained.emit(
                tr(
                    "{name} has no checkpoints. Their names need the step, as in checkpoint-500 "
                    "or ckpt_500.pt.",
                    name=folder.name,
                )
            )

    def _ask_where(self) -> None:
        if name := QFileDialog.getSaveFileName(
            self, tr("Save this model as a folder"), "tiny-model"
        )[0]:
            try:
                self._context.save_model(Path(name))
            except HeadscopeError as error:
                self.store.complained.emit(str(error))


PANEL = TrainingView

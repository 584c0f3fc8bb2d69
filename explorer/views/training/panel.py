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
from headscope.explorer.views.training.choices import LEARNING, training_state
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
        store = context.store
        super().__init__(store)
        self._context = context
        self.form = RecipeForm()
        self.finding = Finding(context, self.view, LEARNING)
        self.train = button(
            tr("Train"), tr("Train a tiny model from scratch, and open it"), self._train
        )
        self.run_menu = MenuButton(tr("Run"), tr("Open a run of your own, or save this one"))
        tip = tr("A folder of files or folders with step numbers in their names")
        add_action(
            self.run_menu.menu(),
            tr("Open a folder of checkpoints…"),
            tip,
            self._ask_checkpoint_folder,
        )
        tip = tr("Save the step on screen as a folder, which headscope opens as a model")
        self.save_action = add_action(
            self.run_menu.menu(), tr("Save this model…"), tip, self._ask_save_model
        )
        self.curves = Curves()
        self.words = Label(look="note")
        Landmark.CURVES.mark(self.curves)
        # When this recipe's run ends, the head that solves its task is chosen.
        self._awaited_recipe: Recipe | None = None
        self._recent_runs: list[TimelineInfo] = []  # the previous tiny run, and the current one
        buttons = row(self.form.task, self.train, None, self.run_menu)
        layout = column(buttons, self.form, self.finding, self.curves, self.words, spacing=5)
        layout.setStretchFactor(self.curves, 1)
        self.setLayout(layout)
        self.curves.chosen.connect(partial(choose_step, store))
        store.framed.connect(self._track_run)
        self._track_run()

    def show_nothing(self, hint: str) -> None:
        self.curves.hint = hint
        self.curves.show_curves(None)
        self.words.setText("")
        self.save_action.setEnabled(False)

    def explain(self, frame: Frame, no_result: NoResult) -> None:
        """Says why there is no result, without a warning: most models have no timeline."""
        self.finding.show_statement(
            frame, Statement(no_result.headline, no_result.problem), example=True
        )

    def show_result(self, frame: Frame, focus: Focus, result: TrainingResult) -> None:
        self._track_run()
        recipe = frame.timeline.recipe if frame.timeline else None
        earlier_run = self._recent_runs[0] if len(self._recent_runs) > 1 else None
        self.finding.show_statement(frame, content.statement(frame, result))
        self.curves.show_curves(content.curves_data(frame, result, earlier_run))
        self.words.setText(
            tr("Its words: {words}.", words=", ".join(TASKS[recipe.task].words)) if recipe else ""
        )
        self.save_action.setEnabled(bool(recipe))

    def _track_run(self) -> None:
        """Records the tiny run on screen and, when it ends, chooses the head that it learned."""
        frame = self.store.frame
        run = frame.timeline if frame else None
        if not (run and run.recipe):
            return
        if not (self._recent_runs and self._recent_runs[-1].recipe == run.recipe):
            self.form.show_recipe(run.recipe)
        other_runs = [other for other in self._recent_runs if other.recipe != run.recipe]
        self._recent_runs = [other_runs[-1], run] if other_runs else [run]
        if run.recipe == self._awaited_recipe and run.task_heads:
            self._awaited_recipe = None
            if run.task_heads.answer_head:
                QTimer.singleShot(
                    0, self, partial(self.store.choose_head, run.task_heads.answer_head.head)
                )

    def _train(self) -> None:
        """Trains the form's recipe. The text stays if the task is the same, but no masks do."""
        store = self.store
        recipe = self.form.recipe
        timeline = store.frame.timeline if store.frame else None
        state = training_state(recipe)
        is_same_task = bool(timeline and timeline.recipe and timeline.recipe.task is recipe.task)
        self._awaited_recipe = recipe
        is_same_model = state.model == store.state.model
        if is_same_task:
            state = replace(store.state.unmasked(), model=state.model, step=None)
            store.set(state, UndoLabel.TRAINING, supplied=True)
        else:
            store.document.begin(state, UndoLabel.TRAINING)
        if is_same_model:
            self._context.reload()

    def _ask_checkpoint_folder(self) -> None:
        name = QFileDialog.getExistingDirectory(self, tr("Open a folder of checkpoints"))
        if not name:
            return
        folder = Path(name).absolute()
        if checkpoints_in(folder).locations:
            self._context.open(ModelChoice(str(folder)))
        else:
            self.store.complained.emit(
                tr(
                    "{name} has no checkpoints. Their names need the step, as in checkpoint-500 "
                    "or ckpt_500.pt.",
                    name=folder.name,
                )
            )

    def _ask_save_model(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self, tr("Save this model as a folder"), "tiny-model")
        if name:
            try:
                self._context.save_model(Path(name))
            except HeadscopeError as error:
                self.store.complained.emit(str(error))


PANEL = TrainingView

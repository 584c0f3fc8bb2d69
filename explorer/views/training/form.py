"""The form in which the user chooses a tiny model's recipe."""

from typing import NamedTuple

from PySide6.QtWidgets import QSpinBox, QWidget

from headscope.language import Message, tr
from headscope.models.training.recipe import RANGES, Recipe, TinyTask
from headscope.widgets.base.layout import row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import Choice, with_help
from headscope.widgets.controls.labels import PlainLabel


class FieldText(NamedTuple):
    """The label and the tooltip of one of the form's fields."""

    label: str
    tip: str


TASK_OPTIONS = (
    (TinyTask.COPY, Message("Copy"), Message("Repeat a phrase that it has just seen")),
    (
        TinyTask.ARTICLE,
        Message("Article"),
        Message("Choose “is” or “are” after “this old sheep” or “these fish”"),
    ),
)
NUMBER_FIELDS = {  # the keys are the fields of Recipe, in its order
    "layers": FieldText(Message("Layers"), Message("How many layers of attention it has")),
    "heads": FieldText(Message("Heads"), Message("How many heads each layer has")),
    "width": FieldText("Q/K", Message("How many numbers a query and a key have")),
    "seed": FieldText(Message("Seed"), Message("It decides the first weights, and the texts")),
}


class RecipeForm(QWidget):
    """The controls for a tiny model's task, size and seed."""

    def __init__(self) -> None:
        super().__init__()
        self.task = Choice(tr("Task"), tr("What the model is to learn"), TASK_OPTIONS)
        self.numbers = {
            name: with_help(QSpinBox(), field.label, field.tip)
            for name, field in NUMBER_FIELDS.items()
        }
        widgets: list[QWidget] = []
        for name, box in self.numbers.items():
            field = NUMBER_FIELDS[name]
            with_help(box.lineEdit(), field.label, field.tip)
            box.setRange(RANGES[name][0], RANGES[name][-1])
            apply_scaled(box.setFixedWidth, 76 if name == "seed" else 50)
            widgets += [PlainLabel(field.label, "muted"), box]
        self.setLayout(row(*widgets, None, spacing=5))
        self.task.chosen.connect(
            lambda task: self.show_recipe(Recipe.of(task, seed=self.recipe.seed))
        )
        self.show_recipe(Recipe.of(TinyTask.COPY))

    @property
    def recipe(self) -> Recipe:
        return Recipe(self._chosen_task, *(box.value() for box in self.numbers.values()))

    def show_recipe(self, recipe: Recipe) -> None:
        self._chosen_task = recipe.task
        self.task.show_value(recipe.task)
        for name, box in self.numbers.items():
            box.setValue(getattr(recipe, name))

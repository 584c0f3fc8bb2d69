"""The controls that make a recipe."""

from PySide6.QtWidgets import QSpinBox, QWidget

from headscope.language import Message, tr
from headscope.models.training.recipe import RANGES, Recipe, TinyTask
from headscope.widgets.base.layout import row
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import Choice, described
from headscope.widgets.controls.labels import Plain

LESSONS = (
    (TinyTask.COPY, Message("Copy"), Message("Repeat a phrase that it has just seen")),
    (
        TinyTask.ARTICLE,
        Message("Article"),
        Message("Choose “is” or “are” after “this old sheep” or “these fish”"),
    ),
)
NUMBERS = {
    "layers": (Message("Layers"), Message("How many layers of attention it has")),
    "heads": (Message("Heads"), Message("How many heads each layer has")),
    "width": ("Q/K", Message("How many numbers a query and a key have")),
    "seed": (Message("Seed"), Message("It decides the first weights, and the texts")),
}


class RecipeForm(QWidget):
    """The controls for a tiny model's task, size and seed."""

    def __init__(self) -> None:
        super().__init__()
        self.task = Choice(tr("Task"), tr("What the model is to learn"), LESSONS)
        self.numbers = {name: described(QSpinBox(), *words) for name, words in NUMBERS.items()}
        parts: list[QWidget] = []
        for name, box in self.numbers.items():
            described(box.lineEdit(), *NUMBERS[name])
            box.setRange(RANGES[name][0], RANGES[name][-1])
            sized(box.setFixedWidth, 76 if name == "seed" else 50)
            parts += [Plain(NUMBERS[name][0], "muted"), box]
        self.setLayout(row(*parts, None, spacing=5))
        self.task.chosen.connect(
            lambda task: self.show_recipe(Recipe.of(task, seed=self.recipe.seed))
        )
        self.show_recipe(Recipe.of(TinyTask.COPY))

    @property
    def recipe(self) -> Recipe:
        return Recipe(self._lesson, *(box.value() for box in self.numbers.values()))

    def show_recipe(self, recipe: Recipe) -> None:
        self._lesson = recipe.task
        self.task.show_value(recipe.task)
        for name, box in self.numbers.items():
            box.setValue(getattr(recipe, name))

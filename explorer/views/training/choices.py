"""The example of the Training view, which has no choices of its own."""

from headscope.explorer.document.example import Example
from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.document.state import State
from headscope.explorer.registry import View
from headscope.language import Message
from headscope.models.training.recipe import Recipe
from headscope.models.training.tasks import TASKS

CHOICES = None  # the recipe and the step belong to the model, so the State itself holds them


def training_state(recipe: Recipe) -> State:
    """Returns the State that trains a recipe's model, and shows a head of its last layer."""
    head = (recipe.layers - 1, 0)
    return State(
        ModelChoice(recipe.source), text=TASKS[recipe.task].example, head=head, view=View.TRAINING
    )


LEARNING = Example(
    Message("Two heads are learnt"),
    Message("Drag the timeline back to step 0, and the heads are gone."),
    training_state(Recipe.of("copy")),
    own_model=True,
)

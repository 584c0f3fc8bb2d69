"""How people name the model that is B."""

import re
from dataclasses import replace
from pathlib import Path

from headscope.explorer.document.state import ModelChoice, OtherModel
from headscope.models.loading import catalog
from headscope.models.loading.steps import lacks_tokenizer


def other_model_named(source: str, first: ModelChoice) -> OtherModel:
    """Reads “untrained”, a step of A's timeline as in “step:100”, or any model's source.

    A checkpoint that does not describe itself is read with the settings and the tokenizer of A.
    """
    if not catalog.local_path(source):
        if source == "untrained":
            return OtherModel(untrained=True)
        if step := re.fullmatch("step:([0-9]{1,9})", source):
            return OtherModel(step=int(step[1]))
    name = catalog.full_name(source)
    if Path(name).suffix in catalog.TENSOR_SUFFIXES:
        other = replace(first, source=name)
    else:
        other = ModelChoice(name, check_memory=first.check_memory)
    if lacks_tokenizer(name):
        is_named = not (lacks_tokenizer(first.source) or Path(first.source).is_file())
        other = replace(other, tokenizer=first.tokenizer or (first.source if is_named else None))
    return OtherModel(other)

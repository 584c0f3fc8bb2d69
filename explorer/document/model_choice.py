"""Which models the user chose as A and as B, and which weights those turned out to have."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field

from headscope.explorer.document.fields import Count, PositiveFloat, Whole
from headscope.language import Message
from headscope.models.assumptions import Activation, LoadOptions
from headscope.models.loading import catalog
from headscope.models.loading.catalog import cached_folder, hub_repo, needs_download
from headscope.models.loading.steps import lacks_tokenizer


@dataclass(frozen=True)
class ModelChoice:
    """A model's source, with the settings that the user gave for opening it."""

    source: str = "gpt2"
    n_heads: Count | None = None
    tokenizer: str | None = None
    activation: Activation | None = None
    start_id: Whole | None = None
    check_memory: bool = True
    window: tuple[Whole, ...] | None = None
    rotary: Annotated[tuple[PositiveFloat, ...], Field(min_length=1, max_length=2)] | None = None
    divisor: PositiveFloat | None = None
    ignore: tuple[str, ...] = ()

    @property
    def given(self) -> LoadOptions:
        return LoadOptions(
            self.n_heads,
            self.tokenizer,
            self.activation,
            self.start_id,
            self.check_memory,
            self.window,
            self.rotary,
            self.divisor,
            self.ignore,
        )

    @property
    def settings(self) -> list[str]:
        """Returns a phrase for each setting that the user gave, and that can change a number."""
        tokenizer = catalog.title_of(self.tokenizer) if self.tokenizer else self.tokenizer
        window = ",".join(map(str, self.window)) if self.window else self.window
        rotary = ",".join(f"{number:g}" for number in self.rotary) if self.rotary else None
        divisor = f"{self.divisor:g}" if self.divisor else None
        phrases = {
            Message("{value} heads a layer"): self.n_heads,
            Message("the tokenizer of {value}"): tokenizer,
            Message("the activation {value}"): self.activation,
            Message("token {value} as the start token"): self.start_id,
            Message("a window of {value}"): window,
            Message("the rotary base {value}"): rotary,
            Message("scores divided by {value}"): divisor,
        }
        return [
            phrase.filled(value=value) for phrase, value in phrases.items() if value is not None
        ]

    @property
    def download(self) -> str | None:
        """Returns what would have to be downloaded to open this model, or None."""
        if needs_download(self.source):
            return self.source
        name = self.tokenizer or ("gpt2" if lacks_tokenizer(self.source) else "")
        repo = hub_repo(name)
        if repo and not cached_folder(repo, "tokenizer.json"):
            return Message("the tokenizer of {name}", name=name)
        return None


class Weights(NamedTuple):
    """Which weights the chosen models turned out to have. Each is empty if that is not known."""

    fingerprint: str = ""
    revision: str = ""  # the commit of a model from the hub
    other_fingerprint: str = ""  # the same for model B
    other_revision: str = ""


@dataclass(frozen=True)
class OtherModel:
    """A second model as B. It reads A's own tokens."""

    model: ModelChoice | None = None  # by default, A's
    step: Whole | None = None  # on that model's timeline; by default the latest
    untrained: bool = False  # A's shape, with random weights

    @property
    def download(self) -> str | None:
        return self.model.download if self.model else None


def other_model_named(source: str, model_a: ModelChoice) -> OtherModel:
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
        other = replace(model_a, source=name)
    else:
        other = ModelChoice(name, check_memory=model_a.check_memory)
    if lacks_tokenizer(name):
        a_has_tokenizer = not (lacks_tokenizer(model_a.source) or Path(model_a.source).is_file())
        default_tokenizer = model_a.source if a_has_tokenizer else None
        other = replace(other, tokenizer=model_a.tokenizer or default_tokenizer)
    return OtherModel(other)

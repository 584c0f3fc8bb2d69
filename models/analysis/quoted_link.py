"""A link in a text that was searched. Imports no torch."""

from dataclasses import dataclass

from headscope.models.tokenizers.base import Tokens


@dataclass(frozen=True, repr=False)
class QuotedLink:
    """The positions of a query and a key, with the text that they were found in."""

    tokens: Tokens
    query: int
    key: int

    @property
    def ids(self) -> list[int]:
        return list(self.tokens.ids)

    @property
    def text(self) -> str:
        return self.tokens.text

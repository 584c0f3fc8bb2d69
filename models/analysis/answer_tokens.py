"""Turns the answers that a caller gives into token ids, or says why they cannot be used."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import TypeAlias, cast

from headscope.language import Message, join_sentences
from headscope.models.core.readout import Ids
from headscope.models.errors import HeadscopeError, brief, is_integer
from headscope.models.limits import MAX_ANSWER_TOKENS
from headscope.models.runs.loaded import LoadedModel

Token: TypeAlias = int | str  # a string may be several tokens
TokenSet: TypeAlias = Token | Iterable[Token]
Answers: TypeAlias = tuple[Ids, ...]
"""One answer or a set of them. Each is one token, or several in turn."""

UNKNOWN_LABELS = {"[UNK]", "<unk>"}  # what a vocabulary puts for any word that it lacks
MAX_QUOTED_TOKENS = 24


def answers_of(model: LoadedModel, given: TokenSet) -> Answers:
    """Returns the ids of an answer, or those of a set's members."""
    is_single = isinstance(given, str | bytes | Mapping) or getattr(given, "ndim", None) == 0
    if is_single or not isinstance(given, Iterable):
        return (_ids_of(model, cast("Token", given)),)
    members = given.tolist() if hasattr(given, "tolist") else given  # an array or a tensor
    members = islice(members, 2 * model.config.vocab_size)
    answers = dict.fromkeys(_ids_of(model, member) for member in members)
    if not answers:
        raise HeadscopeError("That set of answers is empty. Give at least one token.")
    # “New York” adds nothing to the chance of a set that has “New”.
    return tuple(ids for ids in answers if not any(ids[:n] in answers for n in range(1, len(ids))))


def first_tokens(answers: Answers) -> Ids:
    return tuple(dict.fromkeys(ids[0] for ids in answers))


def token_id(model: LoadedModel, token: Token) -> int:
    """Returns the id of exactly one token."""
    (only,) = _ids_of(model, token, 1)
    return only


def format_tokens(labels: tuple[str, ...], limit: int = MAX_QUOTED_TOKENS) -> str:
    """Joins token labels with bars, to show in a message how a text was split."""
    return " | ".join(labels[:limit]) + (" | …" if len(labels) > limit else "")


def _ids_of(model: LoadedModel, token: Token, max_tokens: int = MAX_ANSWER_TOKENS) -> Ids:
    if isinstance(token, str):
        return _encode(model, token, max_tokens)
    if not is_integer(token) or not 0 <= token < model.config.vocab_size:
        raise HeadscopeError(
            "{token} is not a token. Give a string, or an id from 0 to {last}.",
            token=brief(token),
            last=model.config.vocab_size - 1,
        )
    return (int(token),)


def _encode(model: LoadedModel, text: str, max_tokens: int) -> Ids:
    ids = model.tokenizer.encode_continuation(text)
    model.check_known(ids)
    labels = tuple(model.tokenizer.label(token) for token in ids[: MAX_QUOTED_TOKENS + 1])
    unknown = UNKNOWN_LABELS.intersection(label.strip("·") for label in labels)
    if model.tokenizer.dropped_characters(text) or any(label not in text for label in unknown):
        raise HeadscopeError(
            "{token} is not in the vocabulary of {model}.",
            token=brief(text),
            model=model.metadata.title,
        )
    if not ids:
        raise HeadscopeError("{text} is 0 tokens. Give a word.", text=brief(text))
    if len(ids) <= max_tokens:
        return tuple(ids)
    if max_tokens == 1:
        problem = Message(
            "{text} is {count} tokens, not one: {parts}. Give one token; a word usually starts "
            "with a space."
        )
    else:
        problem = Message("{text} is {count} tokens: {parts}. An answer takes up to {limit}.")
    raise HeadscopeError(
        join_sentences(
            problem.filled(
                text=brief(text), count=len(ids), parts=format_tokens(labels), limit=max_tokens
            ),
            Message("In a typed list, put a space after each comma.") if "," in text else "",
        )
    )

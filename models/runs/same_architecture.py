"""Whether two models can be compared head by head, and token by token."""

from headscope.language import Message
from headscope.models.errors import HeadscopeError
from headscope.models.runs.loaded import LoadedModel

SIZE_DESCRIPTIONS = {
    "n_layers": Message("layers"),
    "n_heads": Message("heads in a layer"),
    "n_kv_heads": Message("key heads in a layer"),
    "d_model": Message("dimensions"),
    "d_head": Message("dimensions in a key"),
    "d_value": Message("dimensions in a value"),
    "d_mlp": Message("neurons in an MLP"),
    "vocab_size": Message("tokens in its vocabulary"),
}
INSIDE_BLOCKS = "n_kv_heads", "d_mlp"


def check_same_architecture(model: LoadedModel, other: LoadedModel) -> None:
    """Raises, with the reason, unless two models have the same shape and vocabulary."""
    if reason := _first_difference(model, other):
        raise HeadscopeError(
            "{model} and {other} cannot be compared: {reason}. Choose a model of the same "
            "shape and vocabulary, such as a fine-tune.",
            model=model.metadata.title,
            other=other.metadata.title,
            reason=reason,
        )


def _first_difference(model: LoadedModel, other: LoadedModel) -> str:
    """Describes the first way in which two models cannot be compared, or returns ""."""
    for field, description in SIZE_DESCRIPTIONS.items():
        size = getattr(model.config, field)
        other_size = getattr(other.config, field)
        is_known = field not in INSIDE_BLOCKS or (
            model.config.shows_blocks and other.config.shows_blocks
        )
        if is_known and size != other_size:
            return Message(
                "the first has {ours:,} {what}, and the second {theirs:,}",
                ours=size,
                what=description,
                theirs=other_size,
            )
    if model.max_tokens > other.max_tokens:
        return Message(
            "the first takes {ours:,} tokens, and the second {theirs:,}",
            ours=model.max_tokens,
            theirs=other.max_tokens,
        )
    if model.config.causal != other.config.causal:
        return Message("only one of them sees the future")
    tokenizer = model.tokenizer
    other_tokenizer = other.tokenizer
    if tokenizer is other_tokenizer:
        return ""
    # Added tokens are not compared, since they may be renamed.
    for token in range(min(tokenizer.base_vocab_size, other_tokenizer.base_vocab_size)):
        if tokenizer.piece(token) != other_tokenizer.piece(token):
            return Message(
                "token {token} is “{ours}” in one, and “{theirs}” in the other",
                token=token,
                ours=tokenizer.label(token),
                theirs=other_tokenizer.label(token),
            )
    return ""

"""Whether two models can be compared head by head, and token by token."""

from headscope.language import Message
from headscope.models.errors import HeadscopeError
from headscope.models.runs.loaded import LoadedModel

SIZES = {
    "n_layers": Message("layers"),
    "n_heads": Message("heads in a layer"),
    "n_kv_heads": Message("key heads in a layer"),
    "d_model": Message("dimensions"),
    "d_head": Message("dimensions in a key"),
    "d_value": Message("dimensions in a value"),
    "d_mlp": Message("neurons in an MLP"),
    "vocab_size": Message("tokens in its vocabulary"),
}


def check_alike(model: LoadedModel, other: LoadedModel) -> None:
    """Raises, with the reason, unless two models have the same shape and vocabulary."""
    if why := _difference(model, other):
        raise HeadscopeError(
            "{model} and {other} cannot be compared: {reason}. Choose a model of the same "
            "shape and vocabulary, such as a fine-tune.",
            model=model.about.title,
            other=other.about.title,
            reason=why,
        )


def _difference(model: LoadedModel, other: LoadedModel) -> str:
    for size, what in SIZES.items():
        if (ours := getattr(model.config, size)) != (theirs := getattr(other.config, size)):
            return Message(
                "the first has {ours:,} {what}, and the second {theirs:,}",
                ours=ours,
                what=what,
                theirs=theirs,
            )
    if model.max_tokens > other.max_tokens:
        return Message(
            "the first takes {ours:,} tokens, and the second {theirs:,}",
            ours=model.max_tokens,
            theirs=other.max_tokens,
        )
    if model.config.causal != other.config.causal:
        return Message("only one of them sees the future")
    a = model.tokenizer
    b = other.tokenizer
    for token in range(0 if a is b else min(a.learnt, b.learnt)):  # added tokens may be renamed
        if a.piece(token) != b.piece(token):
            return Message(
                "token {token} is “{ours}” in one, and “{theirs}” in the other",
                token=token,
                ours=a.label(token),
                theirs=b.label(token),
            )
    return ""

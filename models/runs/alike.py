"""Whether two models can be compared head by head, and token by token."""

from headscope.models.errors import HeadscopeError
from headscope.models.runs.loaded import LoadedModel

SIZES = {
    "layers": "layers",
    "heads": "heads in a layer",
    "kv_heads": "key heads in a layer",
    "width": "dimensions",
    "key_width": "dimensions in a key",
    "value_width": "dimensions in a value",
    "mlp_width": "neurons in an MLP",
    "vocabulary": "tokens in its vocabulary",
}


def check_alike(model: LoadedModel, other: LoadedModel) -> None:
    """Raises, with the reason, unless two models have the same shape and vocabulary."""
    if why := _difference(model, other):
        raise HeadscopeError(
            f"{model.about.title} and {other.about.title} cannot be compared: {why}. Choose a "
            "model of the same shape and vocabulary, such as a fine-tune."
        )


def _difference(model: LoadedModel, other: LoadedModel) -> str:
    for size, what in SIZES.items():
        if (ours := getattr(model.config, size)) != (theirs := getattr(other.config, size)):
            return f"the first has {ours:,} {what}, and the second {theirs:,}"
    if model.max_tokens > other.max_tokens:
        return f"the first takes {model.max_tokens:,} tokens, and the second {other.max_tokens:,}"
    if model.config.causal != other.config.causal:
        return "only one of them sees the future"
    a, b = model.tokenizer, other.tokenizer
    for token in range(0 if a is b else min(a.learnt, b.learnt)):  # added tokens may be renamed
        if a.piece(token) != b.piece(token):
            return (
                f"token {token} is “{a.label(token)}” in one, and “{b.label(token)}” in the other"
            )
    return ""

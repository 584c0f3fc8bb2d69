"""Sentences on the settings that a checkpoint does not record, and is read with."""

from headscope.language import Message
from headscope.models.assumptions import LoadOptions, Setting
from headscope.models.core.config import Config


def describe_options(title: str, config: Config, options: LoadOptions) -> dict[Setting, str]:
    """Returns a reminder of each setting that the user gave."""
    messages: dict[Setting, str] = {}
    if options.rotary and config.rotary:
        messages[Setting.ROTARY] = Message(
            "{model} does not record its rotary base, and is read with {rotary}.",
            model=title,
            rotary=rotary_text(config),
        )
    if options.divisor:
        messages[Setting.DIVISOR] = Message(
            "{model} does not record what its scores are divided by, and is read with {divisor:g}.",
            model=title,
            divisor=options.divisor,
        )
    if options.n_heads:
        messages[Setting.HEADS] = Message(
            "{model} does not record its head count, and is read with {heads}.",
            model=title,
            heads=heads_text(config),
        )
    if options.activation:
        messages[Setting.ACTIVATION] = Message(
            "{model} does not record its activation, and is read with {activation}.",
            model=title,
            activation=options.activation,
        )
    if options.window and any(options.window):
        messages[Setting.WINDOW] = Message(
            "{model} does not record whether it has a sliding window, and is read with one of "
            "{sizes} tokens.",
            model=title,
            sizes=",".join(map(str, options.window)),
        )
    elif options.window:
        messages[Setting.WINDOW] = Message(
            "{model} does not record whether it has a sliding window, and is read with none.",
            model=title,
        )
    return messages


def rotary_text(config: Config) -> str:
    assert config.rotary
    base = config.rotary.base
    factor = config.rotary.factor
    if config.rotary.ramp:
        return Message(
            "a base of {base:,.0f}, Llama 3's scaling by {factor:g} and a norm epsilon of "
            "{epsilon:g}",
            base=base,
            factor=factor,
            epsilon=config.epsilon,
        )
    return Message(
        "a base of {base:,.0f} and a norm epsilon of {epsilon:g}", base=base, epsilon=config.epsilon
    )


def heads_text(config: Config) -> str:
    if config.n_heads == 1:
        return Message("1 head of width {width}", width=config.d_head)
    return Message("{count} heads of width {width}", count=config.n_heads, width=config.d_head)

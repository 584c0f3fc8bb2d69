"""Every head's attention as one HTML page, which needs nothing else and uses no network."""

import base64
import html
import json
from collections.abc import Iterable, Sequence
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from headscope.language import MODEL_WRITTEN, Message, current_language, join_sentences, translated
from headscope.models.core.config import Config
from headscope.models.core.scoring import Visibility
from headscope.models.heads import Head, head_name
from headscope.models.masks import Masks

# Weights are stored as 16-bit codes.
FULL_WEIGHT = 60_000  # a weight of 1
OUTSIDE_WINDOW = 65_535  # a key before the sliding window
PAGE_MESSAGES = {  # the page's script fills the placeholders
    "attention": Message("Attention"),
    "theme": Message("Light or dark"),
    "axes": Message("Rows are queries, and columns keys. Weight:"),
    "future": Message("future"),
    "resting": Message("rests"),
    "distant": Message("too far back"),
    "inFuture": Message("in the future"),
    "weight": Message("weight {weight}"),
    "next": Message("The next word, after “{word}”"),
    "chance": Message("chance"),
    "now": Message("now"),
    "before": Message("before"),
    "switchOn": Message("Switch {head} on"),
    "switchOff": Message("Switch {head} off"),
    "effect": Message(
        "Without {head}, {share} of all the chance goes to other words. The patterns on this "
        "page stay those with it on."
    ),
    "title": Message("What “{word}” attends to in {head}"),
    "maskedTitle": Message("What “{word}” attends to in {head} (masked: {masks})"),
    "stillLooks": Message("It still looks, but passes on nothing from these tokens."),
    "hint": Message("Click a token or a head. Hover for the numbers."),
    "head": Message("L{layer} H{head}"),
    "passages": Message("Where it matters most"),
}


class HtmlPage(str):
    """A page's HTML. A notebook shows it in a frame of its own, so that several never clash."""

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Attention" sandbox="allow-scripts" srcdoc="{html.escape(self)}" '
            'style="width:100%;height:640px;border:0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<An HTML page of {len(self) // 1000:,} kB. Write it to a file to open it.>"


def encode_text(
    config: Config, labels: Sequence[str], weights: Iterable[NDArray[np.float32]], masks: Masks
) -> dict[str, object]:
    """Encodes one text for the page, from each layer's [n_heads, T, T] weights.

    Cells in the future are left out.
    """
    encoded = []
    for layer, layer_weights in enumerate(weights):
        visibility = masks.scoring(config, layer).visibility(len(labels))
        quantized = np.rint(np.nan_to_num(layer_weights) * FULL_WEIGHT)
        codes = np.where(visibility == Visibility.SEEN, quantized, OUTSIDE_WINDOW)
        encoded.append(codes[:, visibility != Visibility.FUTURE].astype("<u2").tobytes())
    summaries = {head_name(head): masks.summary(head) for head in config.all_heads}
    return {
        "labels": list(labels),
        "masks": {name: translated(summary) for name, summary in summaries.items() if summary},
        "weights": base64.b64encode(b"".join(encoded)).decode(),
    }


def page(
    config: Config, texts: Sequence[dict[str, object]], caption: str, head: Head, notes: str = ""
) -> HtmlPage:
    """Builds the page. Each text comes from `encode_text`, plus its "token" and any lesson."""
    credit = "" if current_language() == "en" else MODEL_WRITTEN
    data = {
        "language": current_language(),
        "words": {name: translated(message) for name, message in PAGE_MESSAGES.items()},
        "texts": texts,
        "layers": config.n_layers,
        "heads": config.n_heads,
        "caption": translated(join_sentences(caption, credit)),
        "notes": notes,
        "head": head,
        "full": FULL_WEIGHT,
        "causal": config.causal,
    }
    template = files(__package__).joinpath("web.html").read_text(encoding="utf-8")
    # With no < in it, no text can end the script or begin a comment.
    return HtmlPage(template.replace("$DATA", json.dumps(data).replace("<", "\\u003c")))

"""A hand-wired model. Nothing in it is trained, and every dimension has a name.

Head 0.0 links a noun to the nearest article before it. Head 0.1 looks at the previous token.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from headscope.models.core.config import Config
from headscope.models.core.parameters import Block, Linear, Parameters
from headscope.models.core.transformer import Transformer
from headscope.models.rules.kinds import Kind
from headscope.models.runs.loaded import About, Dimensions, Wiring
from headscope.models.runs.model import Model
from headscope.models.tokenizers.words import START, WordTokenizer
from headscope.models.toy_words import features_of, source_with

CONTEXT = 32

KINDS = ("start", "unknown", "article", "noun", "adjective", "verb", "preposition", "other word")
WORD_FEATURES = (*KINDS, "definite", "indefinite", "alive")
FEATURES = (
    *WORD_FEATURES,
    *("position", "cos", "sin"),  # the last two are of the position
    *(f"its article: {feature}" for feature in WORD_FEATURES),  # written by head 0.0
    *(f"the token before: {feature}" for feature in WORD_FEATURES),  # written by head 0.1
)

# A noun's scores. Each position later adds NEARER, so the nearest article wins. Resting on the
# start token beats the most that position alone can give, and any article beats that.
NEARER = 0.4
RESTING = NEARER * CONTEXT + 5
ARTICLE = RESTING + 5

# cos(a - b) peaks where a = b, so a query turned back one position finds the token before it.
TURN = 2 * math.pi / CONTEXT
SHARPNESS = 400.0

Mix = dict[str, float]
"""One dimension, as a weighted sum of features."""

# For each head, each dimension of its Q/K space: its name, the query and the key.
SPACES: tuple[dict[str, tuple[Mix, Mix]], ...] = (
    {
        "article": ({"noun": ARTICLE}, {"article": 1}),
        "position": ({"noun": NEARER * CONTEXT}, {"position": 1}),
        "start token": (dict.fromkeys(KINDS, RESTING), {"start": 1}),
    },
    {
        "cos": (
            {
                "cos": SHARPNESS * math.cos(TURN),
                "sin": SHARPNESS * math.sin(TURN),
            },
            {"cos": 1},
        ),
        "sin": (
            {
                "sin": SHARPNESS * math.cos(TURN),
                "cos": -SHARPNESS * math.sin(TURN),
            },
            {"sin": 1},
        ),
        "unused": ({}, {}),
    },
)

WIRING = {
    (0, 0): Wiring(
        Kind.WORDS,
        "From a noun, looks at the nearest article before it. Otherwise rests on the start token.",
        f"Scores: an article {ARTICLE:g}, the start token {RESTING:g}, each place later {NEARER:g}",
    ),
    (0, 1): Wiring(
        Kind.PREVIOUS,
        "Looks at the previous token.",
        "Its key is a position on a circle, and its query is that turned back one place",
    ),
}


def build_toy(title: str, device: torch.device, added: Mapping[str, str]) -> Model:
    def matrix(rows: list[Mix]) -> Tensor:
        table = [[row.get(feature, 0) for feature in FEATURES] for row in rows]
        return torch.tensor(table, dtype=torch.float32, device=device)  # [rows, width]

    features = features_of(added)
    tokenizer = WordTokenizer(list(features))
    tokens = matrix([dict.fromkeys(x, 1.0) for x in [("start",), ("unknown",), *features.values()]])
    positions = matrix([_position(n) for n in range(CONTEXT)])

    heads, key_width = len(SPACES), len(SPACES[0])
    config = Config(
        layers=1,
        heads=heads,
        kv_heads=heads,
        width=len(FEATURES),
        key_width=key_width,
        value_width=len(WORD_FEATURES),
        mlp_width=0,
        vocabulary=tokenizer.size,
        context=CONTEXT,
        start_id=START,
        tied=False,
        norm="none",
    )

    pairs = [pair for space in SPACES for pair in space.values()]
    # The pass divides the scores. The queries undo that, so the scores are the ones above.
    queries = matrix([query for query, _ in pairs]) * config.scoring(0).divisor
    keys = matrix([key for _, key in pairs])
    values = matrix([{feature: 1} for _ in SPACES for feature in WORD_FEATURES])
    output = matrix([{feature: 1} for feature in FEATURES[-len(values) :]]).T
    block = Block(None, Linear(torch.cat([queries, keys, values])), Linear(output), mlp=None)

    key_names = {(0, head): tuple(space) for head, space in enumerate(SPACES)}
    dimensions = Dimensions(FEATURES, key_names, WORD_FEATURES)
    about = About(
        title, trained=False, dimensions=dimensions, wiring=WIRING, built_as=source_with(added)
    )
    # Its predictions mean nothing. Words of one kind would tie, so earlier ones get a slight lead.
    unembedding = tokens * torch.linspace(1, 0.9, len(tokens), device=device)[:, None]
    parameters = Parameters(tokens, positions, (block,), None, Linear(unembedding))
    return Model(Transformer(config, parameters), tokenizer, about)


def _position(n: int) -> Mix:
    return {
        "position": n / CONTEXT,
        "cos": math.cos(n * TURN),
        "sin": math.sin(n * TURN),
    }

"""The toy: two designs, side by side in one layer. Nothing in it is trained.

Head 0.0 links a noun to the nearest article before it. Head 0.1 looks at the previous token.
"""

import math
from collections.abc import Mapping

import torch

from headscope.language import Message
from headscope.models.designs.design import SPECIAL, Design, identity, matrix
from headscope.models.hand import build_model
from headscope.models.rules.kinds import Kind
from headscope.models.runs.loaded import About, Wiring
from headscope.models.runs.model import Model
from headscope.models.toy_words import features_of, source_with

CONTEXT = 32

KINDS = ("start", "unknown", "article", "noun", "adjective", "verb", "preposition", "other word")
WORD_FEATURES = (*KINDS, "definite", "indefinite", "alive")
FEATURES = (*WORD_FEATURES, "position", "cos", "sin")  # the last two are of the position
WRITES = "its article", "the token before"  # each head gets dimensions of its own to write in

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
        Message(
            "From a noun, looks at the nearest article before it. Otherwise rests on the start "
            "token."
        ),
        Message(
            "Scores: an article {article:g}, the start token {resting:g}, each place later "
            "{nearer:g}",
            article=ARTICLE,
            resting=RESTING,
            nearer=NEARER,
        ),
    ),
    (0, 1): Wiring(
        Kind.PREVIOUS,
        Message("Looks at the previous token."),
        Message("Its key is a position on a circle, and its query is that turned back one place"),
    ),
}


def build_toy(title: str, device: torch.device, added: Mapping[str, str]) -> Model:
    designs = tuple(_design(space, added) for space in SPACES)
    about = About(title, designs=designs, wiring=WIRING, built_as=source_with(added))
    return build_model(about, device, WRITES)


def _design(space: Mapping[str, tuple[Mix, Mix]], added: Mapping[str, str]) -> Design:
    features = dict(zip(SPECIAL, [("start",), ("unknown",)], strict=True)) | features_of(added)
    # The pass divides the scores. The queries undo that, so the scores are the ones above.
    divisor = math.sqrt(len(space))
    return Design(
        words=tuple(features),
        dimensions=FEATURES,
        key_names=tuple(space),
        value_names=WORD_FEATURES,
        embeddings=matrix([x in its for x in FEATURES] for its in features.values()),
        query=matrix([query.get(x, 0) * divisor for query, _ in space.values()] for x in FEATURES),
        key=matrix([key.get(x, 0) for _, key in space.values()] for x in FEATURES),
        value=identity(len(FEATURES), len(WORD_FEATURES)),
        positions=matrix([_position(n).get(x, 0) for x in FEATURES] for n in range(CONTEXT)),
    )


def _position(n: int) -> Mix:
    return {
        "position": n / CONTEXT,
        "cos": math.cos(n * TURN),
        "sin": math.sin(n * TURN),
    }

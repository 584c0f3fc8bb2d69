"""The toy: two designs, side by side in one layer. Nothing in it is trained.

Head 0.0 links a noun to the nearest article before it. Head 0.1 looks at the previous token.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch

from headscope.language import Message
from headscope.models.designs.design import SPECIAL_TOKENS, Design, identity, matrix
from headscope.models.hand import build_model
from headscope.models.runs.loaded import ModelMetadata, Wiring
from headscope.models.runs.model import Model
from headscope.models.toy_words import features_of, toy_source

N_CTX = 32

KINDS = ("start", "unknown", "article", "noun", "adjective", "verb", "preposition", "other word")
WORD_FEATURES = (*KINDS, "definite", "indefinite", "alive")
FEATURES = (*WORD_FEATURES, "position", "cos", "sin")  # the last two are of the position
OUTPUT_NAMES = "its article", "the token before"  # each head's output gets its own dimensions

# A noun's scores. They rise with the key's position, so the nearest article wins. The start token
# is the attention sink: it beats the most that position alone can give, and any article beats it.
SCORE_PER_POSITION = 0.4
SINK_SCORE = SCORE_PER_POSITION * N_CTX + 5
ARTICLE_SCORE = SINK_SCORE + 5

# cos(a - b) peaks where a = b, so a query rotated back one position finds the token before it.
ANGLE_PER_POSITION = 2 * math.pi / N_CTX
SHARPNESS = 400.0

FeatureWeights = dict[str, float]
"""One dimension, as a weighted sum of features."""


class _QKDimension(NamedTuple):
    """What a head's query and its key hold in one dimension."""

    query: FeatureWeights
    key: FeatureWeights


# For each head, the dimensions of its Q/K space by name.
QK_SPACES = (
    {
        "article": _QKDimension(query={"noun": ARTICLE_SCORE}, key={"article": 1}),
        "position": _QKDimension(query={"noun": SCORE_PER_POSITION * N_CTX}, key={"position": 1}),
        "start token": _QKDimension(query=dict.fromkeys(KINDS, SINK_SCORE), key={"start": 1}),
    },
    {
        "cos": _QKDimension(
            query={
                "cos": SHARPNESS * math.cos(ANGLE_PER_POSITION),
                "sin": SHARPNESS * math.sin(ANGLE_PER_POSITION),
            },
            key={"cos": 1},
        ),
        "sin": _QKDimension(
            query={
                "sin": SHARPNESS * math.cos(ANGLE_PER_POSITION),
                "cos": -SHARPNESS * math.sin(ANGLE_PER_POSITION),
            },
            key={"sin": 1},
        ),
        "unused": _QKDimension(query={}, key={}),
    },
)

WIRING = {
    (0, 0): Wiring(
        Message(
            "From a noun, looks at the nearest article before it. Otherwise rests on the start "
            "token."
        ),
        Message(
            "Scores: an article {article:g}, the start token {resting:g}, each place later "
            "{nearer:g}",
            article=ARTICLE_SCORE,
            resting=SINK_SCORE,
            nearer=SCORE_PER_POSITION,
        ),
    ),
    (0, 1): Wiring(
        Message("Looks at the previous token."),
        Message("Its key is a position on a circle, and its query is that turned back one place"),
    ),
}


def build_toy(title: str, device: torch.device, added: Mapping[str, str]) -> Model:
    designs = tuple(_design(space, added) for space in QK_SPACES)
    metadata = ModelMetadata(title, designs=designs, wiring=WIRING, built_as=toy_source(added))
    return build_model(metadata, device, OUTPUT_NAMES)


def _design(space: Mapping[str, _QKDimension], added: Mapping[str, str]) -> Design:
    special_features = dict(zip(SPECIAL_TOKENS, [("start",), ("unknown",)], strict=True))
    features_by_word = special_features | features_of(added)
    # The forward pass divides the scores. The queries undo that, so the scores are those above.
    divisor = math.sqrt(len(space))
    return Design(
        words=tuple(features_by_word),
        dimensions=FEATURES,
        key_names=tuple(space),
        value_names=WORD_FEATURES,
        embeddings=matrix(
            [feature in features for feature in FEATURES] for features in features_by_word.values()
        ),
        query=matrix(
            [dimension.query.get(feature, 0) * divisor for dimension in space.values()]
            for feature in FEATURES
        ),
        key=matrix(
            [dimension.key.get(feature, 0) for dimension in space.values()] for feature in FEATURES
        ),
        value=identity(len(FEATURES), len(WORD_FEATURES)),
        positions=matrix(
            [_position_features(position).get(feature, 0) for feature in FEATURES]
            for position in range(N_CTX)
        ),
    )


def _position_features(position: int) -> FeatureWeights:
    return {
        "position": position / N_CTX,
        "cos": math.cos(position * ANGLE_PER_POSITION),
        "sin": math.sin(position * ANGLE_PER_POSITION),
    }

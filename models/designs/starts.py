"""The designs that a user can start from."""

from dataclasses import replace

from headscope.models.designs.design import Design, identity, matrix, numbered, zeros

ARTICLES = ("the", "a")
ANIMALS = ("cat", "dog", "bird")
NOUNS = (*ANIMALS, "mat", "hat", "box")
ADJECTIVES = ("fat", "small", "red", "big")
VERBS = ("sat", "saw", "found")
PREPOSITIONS = ("on", "near")
OPENERS = ("then", "but")
WORDS = (*ARTICLES, *NOUNS, *ADJECTIVES, *VERBS, *PREPOSITIONS, *OPENERS)
N_CTX = 16
POSITION_NAMES = ("1st", "2nd", "3rd", "4th", "5th")

BLANK = Design(
    words=WORDS,
    dimensions=("article", "noun", "other", "position"),
    key_names=("kind", "place"),
    value_names=("article", "noun"),
    embeddings=matrix(
        [word in ARTICLES, word in NOUNS, word not in ARTICLES + NOUNS, 0] for word in WORDS
    ),
    query=zeros(4, 2),
    key=zeros(4, 2),
    value=identity(4, 2),
    positions=matrix([0, 0, 0, position + 1] for position in range(N_CTX)),
)

# A noun's query asks for an article, and an article's key says that it is one.
ANY_ARTICLE = replace(
    BLANK,
    query=matrix([[0, 0], [4, 0], [0, 0], [0, 0]]),
    key=matrix([[3, 0], [0, 0], [0, 0], [0, 0]]),
)

# The head of Giles Thomas's post. Each position later adds 2 to a score, and being an article 12.
NEAREST_ARTICLE = replace(
    BLANK,
    query=matrix([[0, 0], [4, 1], [0, 0], [0, 0]]),
    key=matrix([[3, 0], [0, 0], [0, 0], [0, 2]]),
)

# Positions are one-hot, and every key is a copy of its position.
BLANK_ONE_HOT = Design(
    words=WORDS,
    dimensions=("noun", *POSITION_NAMES),
    key_names=POSITION_NAMES,
    value_names=("noun",),
    embeddings=matrix([word in NOUNS, *[0] * len(POSITION_NAMES)] for word in WORDS),
    query=zeros(6, 5),
    key=(*zeros(1, 5), *identity(5, 5)),
    value=identity(6, 1),
    positions=matrix((0, *row) for row in identity(5, 5)),
)

# Every query asks for the position before its own.
PREVIOUS_WORD = replace(
    BLANK_ONE_HOT,
    query=(*zeros(2, 5), *matrix([8 * cell for cell in row] for row in identity(4, 5))),
)

# The worked example in chapter 3 of Raschka's “Build a Large Language Model (From Scratch)”.
BOOK_PLAIN = Design(
    words=("Your", "journey", "starts", "with", "one", "step"),
    dimensions=numbered("x", 3),
    key_names=numbered("d", 3),
    value_names=numbered("v", 3),
    embeddings=(
        (0.43, 0.15, 0.89),
        (0.55, 0.87, 0.66),
        (0.57, 0.85, 0.64),
        (0.22, 0.58, 0.33),
        (0.77, 0.25, 0.10),
        (0.05, 0.80, 0.55),
    ),
    query=identity(3, 3),
    key=identity(3, 3),
    value=identity(3, 3),
    causal=False,
    scaled=False,
)

# Its matrices are three draws of torch.rand(3, 2), after torch.manual_seed(123).
BOOK = replace(
    BOOK_PLAIN,
    key_names=numbered("d", 2),
    value_names=numbered("v", 2),
    query=((0.29611194, 0.51656228), (0.25167072, 0.68855679), (0.07397246, 0.86652195)),
    key=((0.13657987, 0.10247904), (0.18405646, 0.72644675), (0.31525391, 0.68710667)),
    value=((0.07563531, 0.19663817), (0.31641197, 0.40174013), (0.1185683, 0.82739538)),
    scaled=True,
)

STARTS = BLANK, ANY_ARTICLE, NEAREST_ARTICLE, BLANK_ONE_HOT, BOOK_PLAIN, BOOK

"""Texts that the tests share, awkward ones included."""

CAT = "The fat cat sat on the mat"
DRINK = "When Mary and John went to the store, John gave a drink to"
CORRUPTED = "When Mary and John went to the store, Mary gave a drink to"
WAR = "The war lasted from the year 1732 to the year 17"
MARY = 5335  # GPT-2's id of " Mary"
JOHN = 1757
MARKUP = "x <b>y</b> &amp; <s>"

PIECES = [
    *("the", " cat", " The", "'s", "'LL", "I'm", " 1234567", "3.14", "=SUM(1)", "-", "+", "@"),
    *(
        " ",
        "  ",
        "     ",
        "\n",
        "\n\n",
        "\t",
        "\u00a0",
        "\u3000",
        "\u200d",
        "\ufffd",
        "\x04",
        "\x7f",
    ),
    *(
        "猫",
        "坐在垫子上",
        "🙂",
        "👩‍👩‍👧",
        "é",
        "e\u0301",
        "ß",
        "שלום",
        "مرحبا",
        "नमस्ते",
        "한글",
        "①",
    ),
    *(
        "<|endoftext|>",
        "<|padding|>",
        "<s>",
        "<b>y</b>",
        "&amp;",
        "&",
        '"""',
        "'",
        "\\",
        "{x}",
        "%1",
    ),
]


def awkward(rng, most=10):
    return "".join(rng.choices(PIECES, k=rng.randint(0, most)))

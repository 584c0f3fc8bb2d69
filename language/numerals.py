"""How a number is typeset for a reader. Files for programs keep the plain hyphen."""


def with_minus_sign(number: str) -> str:
    return number.replace("-", "−")

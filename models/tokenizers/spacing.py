"""The ways to spell an answer: with the space that starts a word, or without. Imports no torch."""

EXACTLY = "|"  # typed in front of an answer that is to get no space


def spellings(typed: str) -> tuple[str, ...]:
    """Returns the spellings that a typed answer may mean. A space or a bar in front picks one."""
    if typed[1:] and typed[0] == EXACTLY:
        return (typed[1:],)
    return (typed,) if not typed or typed[0].isspace() else (f" {typed}", typed)


def as_typed(token: str) -> str:
    """What to type for exactly this spelling."""
    return token if spellings(token) == (token,) else EXACTLY + token

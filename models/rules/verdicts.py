"""The traits of heads, and the bars that a claim about one must pass. Imports no torch."""

from enum import StrEnum


class Trait(StrEnum):
    """A property that is measured for every head, so that heads can be found by it."""

    PREVIOUS = "previous"
    SAME = "same"
    INDUCTION = "induction"
    COPYING = "copying"
    RESTING = "resting"


CLEAR_COPYING = 1.0  # logits; from here on a head is said to copy, or to suppress
MIN_GOOD_OVERLAP = 0.65  # a rule with less overlap is not stated
MOSTLY = 0.7  # of a head's attention on its sinks, for it to be said to rest mostly

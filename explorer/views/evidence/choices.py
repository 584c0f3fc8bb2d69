from dataclasses import dataclass
from enum import StrEnum


class Listing(StrEnum):
    STRONGEST = "strongest"
    FAVOURED = "favoured"
    WRONGEST = "wrongest"


@dataclass(frozen=True)
class EvidenceChoices:
    listing: Listing = Listing.STRONGEST
    name: str = ""  # of the user's file
    text: str = ""  # what it held; with none, the reference text is searched


CHOICES = EvidenceChoices

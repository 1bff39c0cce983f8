"""Something about a scan that its user should look at."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """A reason to review a scan. A routine remark is no finding, but a note.

    Attributes:
        reason: a few fixed words, to list and filter by, such as "blink".
        text: a sentence that says what was seen and what follows from it.
    """

    reason: str
    text: str

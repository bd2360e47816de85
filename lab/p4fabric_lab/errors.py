"""The failures that users see as a message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

_MAX_CHOICES_LISTED = 14


class BadInputError(Exception):
    """Names the file, the place in it and the cause. The command exits 2."""


class RunError(Exception):
    """A run that started could not finish. The command exits 1."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: what was probably meant, or what there is."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    listed = list(by_lower_case.values())
    if not listed:
        return "there are none"
    if len(listed) > _MAX_CHOICES_LISTED:
        listed[3:-1] = ["..."]
    available = f"available: {', '.join(listed)}"
    close = get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0.7)
    return f"did you mean {by_lower_case[close[0]]!r}? ({available})" if close else available

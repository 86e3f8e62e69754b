"""The errors that graphpert raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class GraphpertError(Exception):
    """A failure whose message is complete: commands print it without a traceback."""


class InputError(GraphpertError, ValueError):
    """A job, file or argument is wrong or too large. Commands exit with status 2."""


class ConvergenceError(GraphpertError, ArithmeticError):
    """A solver did not reach its tolerance, so there is no number to return."""


class RunError(GraphpertError, RuntimeError):
    """A run could not finish, for a reason other than its input."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest known one, or else all of them."""
    choices = sorted(known)
    nearest = get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices)}"

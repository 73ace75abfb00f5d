"""Messages that point at a place in a recipe."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from loopwright.ir.errors import Refusal, Span
from loopwright.recipes.recipe import RecipeError
from loopwright.search import Invalid

_MOST_LISTED = 12
_LONGEST_NAME = 100


def rejected_at(place: Span, rejection: Refusal | Invalid) -> Refusal | Invalid:
    """The same rejection, which also names the line of the recipe that asked for the step."""
    if isinstance(rejection, Invalid):
        return Invalid(f"{place}: {rejection}")
    if rejection.span is None:
        return Refusal(rejection.reason, place, rejection.way_out)
    return Refusal(f"{rejection.reason}; asked for at {place}", rejection.span, rejection.way_out)


@contextmanager
def at(place: Span) -> Iterator[None]:
    """Gives its place to a fault that has none yet."""
    try:
        yield
    except RecipeError as error:
        raise placed(place, error) from error.__cause__


def placed(place: Span, error: RecipeError) -> RecipeError:
    return error if error.span else RecipeError(error.reason, place, error.way_out)


def suggestion(name: str, known: Iterable[str], *, listing: bool = True, likeness: float = 0.6) -> str | None:
    """The known name that is most like `name`, or else, with `listing`, all of them if they are few."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name[:_LONGEST_NAME].lower(), by_lower, n=1, cutoff=likeness):
        return f"did you mean {by_lower[close[0]]}?"
    return f"there are: {', '.join(by_lower.values())}" if listing and 0 < len(by_lower) <= _MOST_LISTED else None

"""Long lists, cut to what a person will read."""

from collections.abc import Sequence

_MOST_NAMES, _FIRST_NOTES, _LAST_NOTES = 30, 15, 5


def some_names(names: Sequence[str]) -> str:
    shown, more = ", ".join(names[:_MOST_NAMES]), len(names) - _MOST_NAMES
    return f"{shown} and {more:,} more" if more > 0 else shown


def some_notes(notes: Sequence[str]) -> list[str]:
    """The last are kept, as they sum up."""
    if (more := len(notes) - _FIRST_NOTES - _LAST_NOTES) <= 1:
        return list(notes)
    cut = f"({more:,} more notes are in the result's facts, and in a run's metrics.json.)"
    return [*notes[:_FIRST_NOTES], cut, *notes[-_LAST_NOTES:]]

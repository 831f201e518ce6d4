"""Lists and counts in messages."""

from collections.abc import Iterable


def listed(items: Iterable[object], most: int = 10, *, quoted: bool = True) -> str:
    """The first few items, for a message.

    Args:
        items: Names, paths or numbers.
        most: How many to show. The rest are counted.
        quoted: Whether to put quotes around each item.

    Returns:
        The items, separated by commas.

    >>> listed(["car", "bus", "van"], 2)
    "'car', 'bus' and 1 more"
    >>> listed([3, 5], quoted=False)
    '3, 5'
    """
    texts = [str(item) for item in items]
    shown = ", ".join(repr(text) if quoted else text for text in texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if len(texts) > most else shown


def counted(count: int, one: str, several: str | None = None) -> str:
    """`1 photo`, `2,000 photos`. `several` is for a plural that is not made with an s."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"

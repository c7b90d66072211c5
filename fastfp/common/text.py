"""Text for people: lists of names in messages, and Markdown tables."""

from collections.abc import Iterable, Iterator, Sequence


def listing(names: Iterable[object], most: int = 8) -> str:
    """Return the first few names, quoted, for a message."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def markdown_lines(
    header: Sequence[str], rows: Iterable[Sequence[str]], widths: Sequence[int] | None = None
) -> Iterator[str]:
    """Yield a table's lines. Given the columns' `widths`, each row is yielded as it arrives."""
    if widths is None:
        rows = list(rows)
        widths = [max(2, *map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        padded = [cell.rjust(width) for cell, width in zip(cells, widths, strict=True)]
        return f"| {' | '.join([cells[0].ljust(widths[0]), *padded[1:]])} |"

    yield line(header)
    yield line(["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    yield from map(line, rows)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a table whose first column is aligned to the left, and the others to the right."""
    return "\n".join(markdown_lines(header, rows))

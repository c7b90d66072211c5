"""The decimal mark of each column that is used. 1.234 and 1,234 can be read in two ways."""

from collections.abc import Iterable

from ..blending.member import typical_size
from ..blending.tables import TOP_ROWS
from ..common import validation
from ..common.spelling import marks_of
from .cells import FileCells

_SAME_SCALE = 30.0  # The two readings of a doubtful number differ by a factor of 1,000.


def _size(top: FileCells, column: int) -> float:
    values = top.numbers_or_none(column)
    return 0.0 if values is None else typical_size(values)


def settle_marks(
    used: Iterable[tuple[FileCells, int]], weight: tuple[FileCells, int] | None = None
) -> None:
    """Record in its table the mark that each column's own first rows show.

    A column of nothing but doubtful numbers has the format's usual mark, or is refused. The
    `used` columns are on one scale, and the sample `weight` is not.
    """

    def is_weight(top: FileCells, column: int) -> bool:
        return weight is not None and top is weight[0] and column == weight[1]

    settled, doubtful = [], []
    for top, column in [*used, *filter(None, [weight])]:
        cells = [] if top.table.decimal else top.words(column, TOP_ROWS) or []
        marked = (cell for cell in cells if "." in cell or "," in cell)
        example, marks = "", ""
        for cell in marked:
            if len(marks := marks_of(cell)) == 1:
                top.table.marks[column] = marks
                break
            example = example or (cell if marks else "")
        if example and len(marks) != 1:
            doubtful.append((top, column, example))
        else:
            settled.append((top, column))
    scaled = [each for each in settled if not is_weight(*each)] if doubtful else []
    sizes = sorted(filter(None, (_size(*each) for each in scaled)))
    shown = {(top.table, top.table.marks.get(column)) for top, column in settled}
    for top, column, example in doubtful:
        table, own = top.table, "." if "." in example else ","
        table.assumed.add(column)
        fitting = []
        for mark in ".," if sizes else "":
            table.marks[column] = mark
            if 1 / _SAME_SCALE < _size(top, column) / sizes[len(sizes) // 2] < _SAME_SCALE:
                fitting.append(mark)
        where = (
            f"{table.path}, column {table.names[column]!r}: nothing in it shows the decimal mark"
        )
        if own == table.usual_mark and (table, "," if own == "." else ".") not in shown:
            table.marks.pop(column, None)
            if fitting and own not in fitting and not is_weight(top, column):
                validation.warn(
                    f"{where}. The {own!r} in {example!r} is read as one, though by the size of "
                    "the other numbers it may separate thousands; --decimal settles it"
                )
            continue
        # In place of a refusal, take the one reading that is as large as the other numbers.
        table.marks[column] = fitting[0] if len(fitting) == 1 else ""
        if len(fitting) == 1 and not own == fitting[0] == table.usual_mark:
            validation.warn(
                f"{where}, so by the size of the other numbers the {own!r} in {example!r} is read "
                f"as a {'decimal mark' if own == fitting[0] else 'thousands separator'}; "
                "--decimal settles it"
            )

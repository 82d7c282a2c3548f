"""Rows of text in aligned columns."""

from collections.abc import Container, Sequence


def aligned(rows: Sequence[Sequence[str]], *, to_the_right: Container[int] = ()) -> list[str]:
    """A line for each row. `to_the_right` has the indexes of the columns of numbers."""
    widths = [max(map(cells, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cells(cell))
        return padding + cell if column in to_the_right else cell + padding

    return ["  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows]


def cells(text: str) -> int:
    """The width of a text on a terminal. Most tables are ASCII, and need not wait for rich to load."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)

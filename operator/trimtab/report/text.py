"""Plain text that is safe on a terminal and survives being pasted."""

from collections.abc import Iterable, Iterator, Sequence

from trimtab.escaping import printable
from trimtab.renamed import serve_old_names


def columns(rows: Sequence[Sequence[object]]) -> Iterator[str]:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def sections(*parts: Iterable[str]) -> str:
    """Each part is some lines. An empty one leaves no gap."""
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in parts)))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def have(number: int, noun: str, singular: str, plural: str) -> str:
    """With a verb that agrees, as in `1 pod is` and `2 pods are`."""
    return f"{counted(number, noun)} {singular if number == 1 else plural}"


def joined(parts: Sequence[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def change(before: object, after: object) -> str:
    return str(before) if before == after else f"{before} -> {after}"


def money_text(saved: float, gain: str, loss: str) -> str:
    amount = f"{abs(saved):,.6f}".rstrip("0").rstrip(".")
    return f"{gain if saved > 0 else loss} {amount} by pack.prices"


serve_old_names(__name__)

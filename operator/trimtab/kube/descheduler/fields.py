"""A document that knows which of its fields were read, so that none is lost silently."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from trimtab.model.errors import InputError
from trimtab.model.suggestions import did_you_mean
from trimtab.model.units import seconds


class Effect(Enum):
    """In the order in which they are shown: the gravest last, next to the prompt."""

    NOTE = "note"
    APPROXIMATE = "approximate"
    LEFT_OUT = "left out"
    WIDER = "MAY EVICT MORE"


@dataclass(frozen=True)
class Note:
    effect: Effect
    text: str
    paths: tuple[str, ...] = ()


def word(value: Any) -> str:
    """A scalar as on a command line. Python refuses to print very long numbers."""
    printable = isinstance(value, str | float) or (isinstance(value, int) and abs(value) < 2**64)
    return str(value) if printable else "?"


class Field:
    """A value and its path. A null is a field left out, as in the descheduler."""

    def __init__(self, value: Any, path: str, notes: list[Note]) -> None:
        self.value, self.path, self.notes = value, path, notes
        self._children: dict[Any, Field] = {}
        self._settled = self._opened = False

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: Any) -> "Field":
        if key not in self._children:
            self._children[key] = self._child(key, self._opened_as(dict, "a mapping").get(key))
        return self._children[key]

    def entries(self) -> dict[str, "Field"]:
        return {str(key): self[key] for key in self._opened_as(dict, "a mapping")}

    def items(self) -> list["Field"]:
        for index, item in enumerate(self._opened_as(list, "a list")):
            self._children.setdefault(index, Field(item, f"{self.path}[{index}]", self.notes))
        return list(self._children.values())

    def take(self) -> Any:
        """Whoever calls this answers for all that is in the field."""
        self._settled = True
        return self.value

    def text(self) -> str:
        if self and not isinstance(self.value, str):
            raise self.error("must be text; put the value in quotes")
        return self.take() or ""

    def texts(self) -> list[str]:
        """A null item is empty text, as in Go: without it, a filter could turn into none."""
        return [item.text() for item in self.items()]

    def flag(self) -> bool:
        if self and not isinstance(self.value, bool):
            raise self.error("must be true or false, without quotes")
        return bool(self.take())

    def whole(self, least: int = 0) -> int:
        if type(self.value) is not int or not least <= self.value < 2**31:
            raise self.error(
                f"must be a whole number from {least:,} to {2**31 - 1:,}, without quotes"
            )
        return int(self.take())

    def percent(self) -> float:
        if type(self.value) not in (int, float) or not 0 <= self.value <= 100:
            raise self.error("must be a number from 0 to 100, with no unit or quotes")
        return float(self.take())

    def duration(self) -> float:
        try:
            return seconds(word(self.take()))
        except ValueError as error:
            raise self.error(str(error)) from None

    def remark(self, effect: Effect, text: str) -> None:
        self.notes.append(Note(effect, text, (self.path,) if self.path else ()))

    def settle(self, effect: Effect, text: str) -> None:
        """Lets one note answer for the whole field. One that asks for nothing needs none."""
        if self.take() or (self.value == 0 and self.value is not False):
            self.remark(effect, text)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}" if self.path else problem)

    def unread(self) -> Iterator[tuple["Field", str]]:
        """The fields that nothing has answered for, each with what may have been meant."""
        if self._settled or not self:
            return
        if not self._opened:
            yield self, ""
            return
        absent = [str(key) for key, child in self._children.items() if not child]
        for child in self._children.values():
            yield from child.unread()
        for key, value in self.value.items() if isinstance(self.value, dict) else ():
            if key not in self._children and value is not None:
                yield self._child(key, value), did_you_mean(key, absent)

    def _child(self, key: Any, value: Any) -> "Field":
        return Field(value, f"{self.path}.{key}" if self.path else str(key), self.notes)

    def _opened_as(self, kind: type, name: str) -> Any:
        if self and not isinstance(self.value, kind):
            raise self.error(f"must be {name}")
        self._opened = True
        return self.value or kind()

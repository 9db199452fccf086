"""Kubernetes quantities and Go durations."""

import re
from fractions import Fraction
from functools import lru_cache

_NUMBER = r"(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})"
_QUANTITY = re.compile(rf"([+-]?{_NUMBER})(?:[eE]([+-]?[0-9]{{1,2}})|([KMGTPE]i|[numkMGTPE]))?")
_SUFFIXES = {
    **{name: Fraction(1000) ** power for power, name in enumerate("num kMGTPE", -3)},
    **{f"{name}i": Fraction(1024) ** power for power, name in enumerate("KMGTPE", 1)},
}

_IN_BYTES = ("hugepages-", "storageclass.")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"({_NUMBER})({'|'.join(_SECONDS)})")


@lru_cache(maxsize=4096)
def quantity(text: str) -> Fraction:
    """The exact value of a quantity such as `500m`, `2Gi` or `1e3`."""
    if not (match := _QUANTITY.fullmatch(text.strip())):
        raise ValueError(f"{text[:40]!r} is not a quantity such as 500m, 2 or 512Mi")
    number, exponent, suffix = match.groups()
    return Fraction(number) * (_SUFFIXES[suffix] if suffix else Fraction(10) ** int(exponent or 0))


def seconds(text: str) -> float:
    """The length of a duration such as `90s` or `1h30m`."""
    if text != "0" and (not text or _DURATION_PART.sub("", text)):
        raise ValueError(f"{text[:40]!r} is not a duration such as 30s, 5m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text))


def amount_text(resource: str, amount: int) -> str:
    """As a quantity. CPU comes in millicores."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    is_bytes = resource in ("memory", "ephemeral-storage") or resource.startswith(_IN_BYTES)
    for suffix in ("Ti", "Gi", "Mi", "T", "G", "M", "Ki") if is_bytes and amount else ():
        if amount % _SUFFIXES[suffix] == 0:
            return f"{amount // _SUFFIXES[suffix]}{suffix}"
    return str(amount)


def amount_number(resource: str, amount: int) -> float:
    """In cores, bytes or pieces."""
    return amount / 1000 if resource == "cpu" else amount


def amount_words(resource: str, amount: int) -> str:
    """For a sentence, as in `1.5 CPU` or `2Gi of memory`."""
    if resource == "cpu":
        return f"{amount / 1000:,.10g} CPU"
    return (
        f"{amount:,} pods"
        if resource == "pods"
        else f"{amount_text(resource, amount)} of {resource}"
    )

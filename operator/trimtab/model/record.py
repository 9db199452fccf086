"""What one run leaves for the next."""

from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

FORMAT_VERSION = 1
FIRST_BACK_OFF = 3600
LONGEST_BACK_OFF = 24 * 3600
REMEMBERED = 7 * 24 * 3600
# The record is stored in an annotation, and those are limited to 256 KiB an object.
MOST_BACK_OFFS = 200
LONGEST_CAUSE = 200


class BackOff(Struct, frozen=True):
    until: datetime
    misses: int
    cause: str


class Record(Struct, frozen=True, rename="camel"):
    version: int = FORMAT_VERSION
    back_offs: dict[str, BackOff] = {}
    """By workload. One that has run out is kept for a while, so that the next is longer."""

    def active(self, now: float) -> dict[str, BackOff]:
        return {key: each for key, each in self.back_offs.items() if each.until.timestamp() > now}

    def after_miss(self, workload: str, cause: str, now: float) -> "Record":
        kept = self.active(now - REMEMBERED)
        misses = kept.pop(workload).misses + 1 if workload in kept else 1
        pause = min(FIRST_BACK_OFF << min(misses - 1, 8), LONGEST_BACK_OFF)
        until = datetime.fromtimestamp(int(now + pause), UTC)
        latest = sorted(kept.items(), key=lambda entry: entry[1].until)[1 - MOST_BACK_OFFS :]
        back_off = BackOff(until, misses, cause[:LONGEST_CAUSE])
        return replace(self, back_offs={**dict(latest), workload: back_off})

"""What the sections of a policy are made of."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=0, le=1_000_000)]
Positive = Annotated[int, Meta(ge=1, le=1_000_000)]
Percent = Annotated[int, Meta(ge=1, le=100)]
Priority = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Price = Annotated[float, Meta(ge=0, le=1_000_000_000)]
# A title names one of the forms in forms.py.
Duration = Annotated[str, Meta(title="duration", max_length=32)]
LabelKey = Annotated[str, Meta(title="label key", max_length=317)]
ResourceName = Annotated[str, Meta(title="resource name", max_length=317)]
LabelValue = Annotated[str, Meta(max_length=63)]
KeyPattern = Annotated[str, Meta(title="key pattern", max_length=317)]
KindPattern = Annotated[str, Meta(title="kind pattern", max_length=317)]
VolumePattern = Annotated[str, Meta(title="volume pattern", max_length=63)]
SchedulerName = Annotated[str, Meta(min_length=1, max_length=253)]
ClassName = Annotated[str, Meta(min_length=1, max_length=253)]
NodeName = Annotated[str, Meta(min_length=1, max_length=253)]
Share = Annotated[str, Meta(title="count or percentage", max_length=16)]
TimeOfDay = Annotated[str, Meta(title="time of day", max_length=16)]
TimeZone = Annotated[str, Meta(title="time zone", max_length=64)]
Liftable = Literal[
    "SystemCritical", "LocalStorage", "SingleReplica", "Job", "Gang", "OtherScheduler"
]


def doc(text: str, most: int | None = None) -> Meta:
    return Meta(description=text, max_length=most)


class Section(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass

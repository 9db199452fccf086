"""What a container runs, reduced to what may be kept: arguments can hold secrets."""

import re
import zlib
from typing import Any

import msgspec

from trimtab.kube.decode import schema
from trimtab.model import known
from trimtab.model.cluster.objects import Container
from trimtab.model.patterns import words_of

_PROGRAM = ("image", "command", "args", "env", "envFrom")
PAUSE = "pause"
_SLEEP = r"(/\S*/)?sleep \w+"
_PAUSE_IMAGE = re.compile(rf"{PAUSE}(-(amd|arm)-?(64)?)?")
_SLEEPING = re.compile(
    rf"(\S*sh -c )?({_SLEEP}|tail -f /dev/null|while (true|:); do {_SLEEP};? done;?)"
)
_numbers: dict[str, int] = {}


def container_of(container: schema.Container, under_custom_owner: bool) -> Container:
    program = container.image, container.command, container.args, container.env, container.env_from
    digest = _digest(program) if under_custom_owner else ""
    return Container(container.name, _database(container.image), digest)


def is_idle(spec: schema.PodSpec) -> bool:
    """In doubt it is not: a placeholder loses the protections of a service."""
    if (spec.priority or 0) >= 0:
        return False
    sidecars = (each for each in spec.init_containers or () if each.restart_policy == "Always")
    meshes = known.MESH_VOLUMES.values()
    own = [each for each in (*spec.containers, *sidecars) if each.name not in meshes]
    by_class = bool(known.PLACEHOLDER_CLASSES.search(spec.priority_class_name or ""))
    return bool(own) and all(_only_waits(each, by_class) and not each.ports for each in own)


def _only_waits(container: schema.Container, by_class: bool) -> bool:
    """People work in containers that only sleep, so for those the class must agree."""
    parts = (part for part in (container.command, container.args) if isinstance(part, list))
    line = " ".join(str(word) for part in parts for word in part).strip()
    if line in ("", "/pause"):
        return bool(_PAUSE_IMAGE.fullmatch("-".join(_image_words(container.image))))
    return by_class and bool(_SLEEPING.fullmatch(line))


def conceal(container: dict[str, Any], under_custom_owner: bool, idle: bool = False) -> None:
    """Leaves an `image` that `container_of` and `is_idle` draw the same conclusions from."""
    program = tuple(container.pop(field, None) for field in _PROGRAM)
    database = PAUSE if idle else _database(program[0])
    # A number, as a checksum would let a weak password be guessed.
    digest = under_custom_owner and _numbers.setdefault(_digest(program), len(_numbers))
    if under_custom_owner or database:
        container["image"] = f"{database}:{digest}" if under_custom_owner else database


def _database(image: object) -> str:
    """The last word counts, so that neither a registry nor redis-exporter is taken for one."""
    words = [word for word in _image_words(image) if word not in ("server", "alpine")]
    return words[-1] if words and words[-1] in known.DATABASES else ""


def _image_words(image: object) -> list[str]:
    return list(words_of(str(image).partition("@")[0].rpartition("/")[2].partition(":")[0]))


def _digest(program: tuple[object, ...]) -> str:
    return f"{zlib.crc32(msgspec.json.format(msgspec.json.encode(program), indent=-1)):08x}"

"""Replaces the names in a snapshot, so that it still gives the same plan.

Each word is replaced by one of the same rank among all words. So names keep the order that breaks
ties, and those that are made of other names still are. Text is replaced unless it is known to be
Kubernetes' own, or stands in the tables of `model/known.py`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from string import ascii_lowercase
from typing import Any

import msgspec

from trimtab.kube.decode.containers import PAUSE
from trimtab.kube.decode.kinds import DEVICES, FLAVORS, FOR_SIZING, KINDS, POD_GROUPS, QUOTAS, RULES
from trimtab.kube.decode.rebalance_rules import rebalance_rule
from trimtab.kube.decode.scheduling_rules import IN_TREE_DRIVERS
from trimtab.kube.files.snapshot_format import Item, SnapshotHeader
from trimtab.model import known, names
from trimtab.model.cluster.claims.expressions import renamed as renamed_expression
from trimtab.model.cluster.objects import OwnerRef
from trimtab.model.cluster.record import Ledger, Record, Spent
from trimtab.model.cluster.use import MEASURABLE, MeasuredUse
from trimtab.model.names import USUAL_CONDITIONS
from trimtab.model.patterns import listed, matches, matches_any

_WORD = re.compile(r"[^-./_:, ]+")
_AMOUNTS = {"requests", "limits", "overhead", "allocatable", "capacity", "allocatedResources"}
_AMOUNTS |= {"min", "max", "default"}
_AS_THEY_ARE = _AMOUNTS | {
    *("kind", "operator", "effect", "protocol", "medium", "restartPolicy", "type"),
    *("phase", "qosClass", "whenUnsatisfiable", "nodeAffinityPolicy", "nodeTaintsPolicy"),
    *("preemptionPolicy", "podManagementPolicy", "unhealthyPodEvictionPolicy", "accessModes"),
    *("minAvailable", "maxUnavailable", "maxSurge", "creationTimestamp", "deletionTimestamp"),
    *("startTime", "lastTransitionTime", "lastTimestamp"),
    *("updateMode", "mode", "controlledResources", "maxLimitRequestRatio"),
    *("volumeBindingMode", "maximumVolumeSize", "declaredFeatures", "action"),
}
_BY_RESOURCE = _AMOUNTS | {"maxUtilization", "maxDeviation"}
_NAMED_AFTER_CLASSES = (known.DEVICES, known.IMPLICIT_DEVICES, known.STORAGE)
_DEVICE_KINDS = {kind.name for kind in DEVICES}
_LABELS = {"labels", "matchLabels", "nodeSelector", "nodeLabels"}
_KEYS = {
    "key",
    "topologyKey",
    "topologyKeys",
    "matchLabelKeys",
    "mismatchLabelKeys",
    "ignoreTaints",
}
_KNOWN_KEYS = {
    *(names.HOSTNAME, *names.CURRENT_LABEL, *names.LEGACY_LABEL, *names.AUTOSCALER_TAINTS),
    *(names.TEMPLATE_HASH, "rollouts-pod-template-hash", "controller-revision-hash"),
    *(names.APP_NAME, names.POD_GROUP, "kubernetes.io/metadata.name", "metadata.name"),
    *("node.kubernetes.io/unschedulable", "node.kubernetes.io/unreachable"),
    *(*known.OWNER_LABELS, *known.PLACEMENT_LABELS, *known.VIRTUAL_NODE_TAINTS),
    *(key for key, _ in known.VIRTUAL_NODE_LABELS),
    *(key for keys in known.PLATFORM_LABELS for key in keys),
}
_KNOWN_LABELS = {
    (names.APP_NAME, "trimtab"),
    *known.VIRTUAL_NODE_LABELS,
    *product(known.OS_LABELS, [known.USUAL_OS]),
}
_KNOWN_GROUPS = {kind.group for kind in (*KINDS, *QUOTAS, *POD_GROUPS, FLAVORS, *FOR_SIZING)}
_KNOWN_GROUPS |= {kind.group for kind in DEVICES}
_KNOWN_GROUPS |= {kind.partition(".")[2] for kind in known.OWNERS}
_CONTAINERS = ("containers", "initContainers", "containerStatuses", "initContainerStatuses")
_KNOWN_NAMES = {"volumes": frozenset(known.MESH_VOLUMES)}
_KNOWN_NAMES |= dict.fromkeys(_CONTAINERS, frozenset(known.MESH_VOLUMES.values()))
_KNOWN_NAMES |= dict.fromkeys(("resource", "containerResource"), frozenset(MEASURABLE))
_CONTAINER_FIELDS = {"container", "containerName"}
_CONDITIONS = (*USUAL_CONDITIONS, "DisruptionTarget", "PodResizePending")
_KNOWN_TEXT = {
    "schedulerName": {names.DEFAULT_SCHEDULER, *known.PACKING_SCHEDULERS},
    "priorityClassName": {"system-node-critical", "system-cluster-critical"},
    "hostIP": {"0.0.0.0"},
    "status": {"True", "False", "Unknown"},
    "reason": {"Unschedulable", "Infeasible", "PreemptionByScheduler", "EvictionByEvictionAPI"}
    | {"OOMKilled", *names.SCALE_UP_REASONS},
    "name": {names.STEERING_GATE, names.QUOTA_GATE, *IN_TREE_DRIVERS.values()},
    "driver": set(IN_TREE_DRIVERS.values()),
    "provisioner": {*known.IN_TREE_PROVISIONERS, *IN_TREE_DRIVERS.values()},
}
_NAMING_ANNOTATIONS = (names.MIRROR, names.VOLCANO_GROUP, known.CLASS_ANNOTATION)


def anonymized(header: SnapshotHeader, items: list[Item]) -> tuple[SnapshotHeader, list[Item]]:
    # Which of several trees counts goes by a name.
    trees = [item for item in items if item["kind"] == "ElasticQuotaTree"]
    homes = [item["metadata"].get("namespace") for item in trees]
    unused = [t for t, home in zip(trees, homes, strict=True) if home != "kube-system" in homes]
    items = [item for item in items if not any(item is each for each in unused)]
    usual = [each for each in items if each["kind"] not in (RULES.name, *_DEVICE_KINDS)]
    renamer = _Renamer([usual, header.policy])
    renamer.header(header)
    for item in items:
        renamer.item(item)
    renamer.hand_out()
    return renamer.header(header), list(map(renamer.item, items))


def _mappings(value: Any) -> Iterator[Item]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _mappings(each)


def _expanded(patterns: Sequence[str], present: Iterable[str]) -> list[str]:
    exact = {each for each in patterns if "*" not in each}
    return sorted(exact.union(name for name in present if matches_any(name, patterns)))


class _Renamer:
    """Until `hand_out`, it only collects the words."""

    def __init__(self, everything: Any) -> None:
        self._words: dict[str, str] = {}
        self._resources, self._compared = set[str](), set[str]()
        # A pattern would not match the new names, so it gives way to those that it matches today.
        self._volumes, self._taints = set[str](), set[str]()
        self._owners = set(known.OWNER_LABELS.values())
        for each in _mappings(everything):
            self._note_names(each)
            self._resources.update(
                *(each[field] for field in _AMOUNTS & each.keys() if isinstance(each[field], dict))
            )
            if each.get("operator") in ("Gt", "Lt"):
                self._compared.add(each.get("key", ""))

    def _note_names(self, part: Item) -> None:
        if part.keys() & {"emptyDir", "hostPath"}:
            self._volumes.add(part.get("name", ""))
        if "effect" in part:
            self._taints.add(part.get("key", ""))
        if part.get("controller") is True:
            group = part.get("apiVersion", "").rpartition("/")[0]
            self._owners.add(OwnerRef(part["kind"], "", "", group).qualified_kind)

    def hand_out(self) -> None:
        width = next(n for n in range(2, 9) if 26**n >= len(self._words))
        fresh = map("".join, product(ascii_lowercase, repeat=width))
        self._words = dict(zip(sorted(self._words), fresh, strict=False))

    def _name(self, text: str) -> str:
        return _WORD.sub(lambda word: self._words.setdefault(word[0], ""), text)

    def _key(self, key: str) -> str:
        is_own = key.startswith(("trimtab.dev/", names.TAINT_PREFIX))
        if is_own or key in _KNOWN_KEYS or key in self._resources:
            return self._resource(key)
        if pattern := next((p for p in known.TRANSIENT_TAINTS if matches(key, p)), None):
            prefix, _, suffix = pattern.partition("*")
        else:
            prefix, suffix = next(filter(key.startswith, names.PASSING_TAINT_PREFIXES), ""), ""
        return prefix + self._name(key.removeprefix(prefix).removesuffix(suffix)) + suffix

    def _resource(self, name: str) -> str:
        prefix = next(filter(name.startswith, _NAMED_AFTER_CLASSES), None)
        of_class, *number = name.removeprefix(prefix or "").partition("#")
        return prefix + self._name(of_class) + "".join(number) if prefix else name

    def _value(self, key: str, value: str) -> str:
        key = names.CURRENT_TAINT.get(key, key)
        counts = key in (names.PROTECT, names.EMPTIED) or (key, value) in _KNOWN_LABELS
        return value if counts or (key in self._compared and value.isdigit()) else self._name(value)

    def _volume(self, name: str) -> str:
        return name if name in known.MESH_VOLUMES else self._name(name)

    def _container(self, name: str) -> str:
        return name if name == "*" or name in _KNOWN_NAMES["containers"] else self._name(name)

    def _workload(self, key: str) -> str:
        return "/".join(p if n == 1 else self._name(p) for n, p in enumerate(key.split("/")))

    def _disposable(self, patterns: Sequence[str]) -> list[str]:
        return list(map(self._volume, _expanded(patterns, self._volumes)))

    def _owner(self, qualified_kind: str) -> str:
        kind, dot, group = qualified_kind.partition(".")
        return kind + dot + (group if group in _KNOWN_GROUPS else self._name(group))

    def _annotation(self, key: str, value: str) -> str:
        if key == names.DISPOSABLE_VOLUMES:
            return ",".join(self._disposable(listed(value)))
        if key == names.SAFE_LOCAL_VOLUMES:
            return ",".join(map(self._volume, listed(value)))
        return self._name(value) if key in _NAMING_ANNOTATIONS else value

    def of(self, value: Any, field: str = "", key: str = "") -> Any:
        """`key` is that of the label or taint which a value belongs to."""
        if field == "apiVersion" and isinstance(value, str):
            return value if value.rpartition("/")[0] in _KNOWN_GROUPS else self._name(value)
        if field in _BY_RESOURCE and isinstance(value, dict):
            return {self._resource(name): amount for name, amount in value.items()}
        if field in _AS_THEY_ARE or not isinstance(value, str | list | tuple | dict):
            return value
        if field == "conditions":
            return [self.of(each) | self._condition_type(each) for each in _mappings(value)]
        if isinstance(value, list | tuple):
            return [self.of(each, field, key) for each in value]
        if isinstance(value, str):
            if field in ("value", "values"):
                return self._value(key, value)
            if field in _KEYS:
                return self._key(value)
            if field == "image" and value.partition(":")[0] == PAUSE:
                return value
            return value if value in _KNOWN_TEXT.get(field, ()) else self._name(value)
        if field in _LABELS and all(isinstance(each, str) for each in value.values()):
            return {self._key(name): self._value(name, text) for name, text in value.items()}
        if field == "annotations":
            return {name: self._annotation(name, text) for name, text in value.items()}
        if field == "attributes":
            return {k: self._name(text) for k, text in value.items() if k == "resourceflavors"}
        renamed = {name: self.of(each, name, value.get("key", "")) for name, each in value.items()}
        if field in _KNOWN_NAMES and value.get("name") in _KNOWN_NAMES[field]:
            renamed["name"] = value["name"]
        renamed |= {each: self._container(value[each]) for each in _CONTAINER_FIELDS & value.keys()}
        return renamed

    def _condition_type(self, condition: Item) -> Item:
        name = condition.get("type")
        return {"type": self._name(name)} if name and name not in _CONDITIONS else {}

    def _pod_filter(self, entry: Item) -> Item:
        fields = {"reasons": "reason", "namespaces": "", "excludeNamespaces": ""}
        named = {f: self.of(entry[f], fields[f]) for f in fields.keys() & entry.keys()}
        conditions = [
            each | self._condition_type(each) | self.of({"reason": each.get("reason")})
            for each in entry.get("conditions", ())
        ]
        return entry | named | {"conditions": conditions}

    def _of_devices(self, value: Any, field: str = "") -> Any:
        """Their fields have the names of others, and mean other things."""

        def name(text: str) -> str:
            return text if text in known.GROUP_DEVICE_DRIVERS else self._name(text)

        if field in ("apiVersion", "kind", "metadata"):
            return self.of(value, field)
        if isinstance(value, list):
            return list(map(self._of_devices, value))
        if isinstance(value, dict):
            if field in ("attributes", "capacity"):
                return {name(key): self._of_devices(each) for key, each in value.items()}
            return {key: self._of_devices(each, key) for key, each in value.items()}
        if field in ("allocationMode", "effect", "extendedResourceName", "value"):
            return value
        if field == "expression":
            return renamed_expression(value, name)
        return name(value) if isinstance(value, str) else value

    def item(self, item: Item) -> Any:
        if item["kind"] in _DEVICE_KINDS:
            return self._of_devices(item)
        if item["kind"] != RULES.name:
            return self.of(item)
        rule = rebalance_rule(RULES.decode(msgspec.json.encode(item)))
        spec = msgspec.to_builtins(rule.spec) | ({"withheld": True} if rule.problem else {})
        spec["podSelector"] = self.of(spec.get("podSelector", {}))
        if volumes := rule.spec.protect.disposable_volumes:
            spec["protect"]["disposableVolumes"] = self._disposable(volumes)
        return item | {"metadata": self.of(item["metadata"]), "spec": spec}

    def header(self, header: SnapshotHeader) -> SnapshotHeader:
        record = header.record and self._record(header.record)
        policy = header.policy and self._policy(header.policy)
        use = header.use and self._use(header.use)
        return msgspec.structs.replace(header, record=record, policy=policy, use=use)

    def _use(self, use: MeasuredUse) -> MeasuredUse:
        profiles = {
            self._workload(key): {self._container(name): each for name, each in own.items()}
            for key, own in use.profiles.items()
        }
        return msgspec.structs.replace(use, profiles=profiles)

    def _policy(self, policy: Item) -> Item:
        def settings(goal: Item) -> Item:
            named = (*_KEYS, *_BY_RESOURCE, "root", "nodes", "nodeSelector")
            own = {f: self.of(v, f) if f in named else v for f, v in goal.items()}
            if matching := own.get("matching"):
                own["matching"] = list(map(self._pod_filter, matching))
            if prices := own.get("prices"):
                label, stated = prices["label"], prices["values"]
                values = {self._value(label, text): price for text, price in stated.items()}
                own["prices"] = prices | {"label": self._key(label), "values": values}
            return own

        spec = policy["spec"]
        goals = [{name: settings(own) for name, own in goal.items()} for goal in spec["goals"]]
        protect = spec.get("protect", {})
        volumes = self._disposable(protect.get("disposableVolumes", ()))
        threshold = self.of(protect.get("priorityClassThreshold"), "priorityClassName")
        renamed = spec | {
            "scope": self.of(spec["scope"]),
            "goals": goals,
            "protect": protect
            | {"disposableVolumes": volumes, "priorityClassThreshold": threshold},
            "known": self._known(spec.get("known", {})),
        }
        return policy | {"metadata": self.of(policy["metadata"]), "spec": renamed}

    def _known(self, told: Item) -> Item:
        owners = {
            field: list(map(self._owner, _expanded(told.get(field, ()), self._owners)))
            for field in ("replicatedOwners", "protectedOwners")
        }
        taints = map(self._key, _expanded(told.get("transientTaints", ()), self._taints))
        schedulers = self.of(told.get("schedulers", []), "schedulerName")
        return owners | {"transientTaints": list(taints), "schedulers": schedulers}

    def _record(self, record: Record) -> Record:
        def ledger(each: Ledger) -> Ledger:
            places = (each.run.by_node, each.run.by_namespace, each.run.by_rule)
            renamed = ({self._name(name): n for name, n in own.items()} for own in places)
            return Ledger(each.by_slot, Spent(each.run.total, *renamed))

        back_offs = {
            self._workload(k): msgspec.structs.replace(b, cause="withheld")
            for k, b in record.back_offs.items()
        }
        ledgers = {self._name(name): ledger(each) for name, each in record.ledgers.items()}
        by_rule = {self._name(key): hours for key, hours in record.by_rule.items()}
        return Record(record.version, back_offs, ledgers, by_rule=by_rule)

"""The CRD, made from the Python policy and status; and the chart's schema, made from its values."""

import json

import msgspec
from msgspec import inspect

from trimtab.model.crd import goals, policy, retire, rule
from trimtab.model.crd.forms import FORMS
from trimtab.model.crd.label_selector import Expression
from trimtab.model.crd.quotas import DEEPEST, QuotaSpec
from trimtab.model.crd.status import Status
from trimtab.model.names import USUAL_CONDITIONS


def _filled(field):
    return f"(has({field}) && size({field}) > 0)"


def _a_while(field):
    return f"(has({field}) && duration({field}) >= duration('1s'))"


# What the classes check in __post_init__, for the API server. A test gives both the same policies.
_MIN_HISTORY = {
    "!has(self.minHistory) || duration(self.minHistory) <= duration('168h')": (
        "minHistory must be at most 168h, which is all that is kept"
    ),
}
RULES = {
    goals.GoalEntry: {
        f"[{', '.join(f'has(self.{goal})' for goal in goals.GoalEntry.__struct_encode_fields__)}]"
        ".filter(named, named).size() == 1": "name exactly one goal, as in `- spread: {}`",
    },
    goals.SpreadSettings: {
        "self.topologyKeys.all(key, self.topologyKeys.exists_one(other, other == key))": (
            "topologyKeys lists a key twice; remove one"
        ),
    },
    goals.BalanceSettings: {
        f"{_filled('self.maxUtilization')} || {_filled('self.maxDeviation')}"
        " || has(self.maxUsage)": (
            "set maxUtilization, maxDeviation or maxUsage, as in `maxUtilization: {cpu: 70}`"
        ),
        **_MIN_HISTORY,
    },
    goals.PackSettings: _MIN_HISTORY,
    goals.UsageCeilings: {
        "has(self.cpu) || has(self.memory)": "set cpu or memory, as in `maxUsage: {cpu: 80}`"
    },
    goals.Prices: {"size(self.values) > 0": "values must name a price"},
    goals.RetireSettings: {
        f"has(self.maxAge) || has(self.maxRestarts) || self.failed || {_filled('self.matching')}": (
            "with failed: false, set maxAge or maxRestarts, or list matching"
        ),
        "!has(self.maxAge) || duration(self.maxAge) >= duration('1s')": (
            "maxAge must be 1s or longer"
        ),
    },
    retire.PodFilter: {
        f"{_a_while('self.maxAge')} || has(self.maxRestarts) || "
        + " || ".join(_filled(f"self.{name}") for name in ("reasons", "exitCodes"))
        + f" || ({_filled('self.conditions')} && self.conditions.all(each, has(each.reason) || "
        f"{_a_while('each.unchangedFor')} || (has(each.status) && each.status != 'True') || "
        f"(has(each.type) && !(each.type in {list(USUAL_CONDITIONS)}))))"
        f" || ({_filled('self.phases')} && !('Running' in self.phases))": retire.TAKES_ALL,
    },
    retire.ConditionFilter: {
        "has(self.type) || has(self.status) || has(self.reason) || has(self.unchangedFor)": (
            "set type, status, reason or unchangedFor"
        ),
    },
    goals.QuotaSettings: {
        "!has(self.root) || self.source == 'Auto'": "give root or source, not both"
    },
    Expression: {
        f"{_filled('self.values')} == (self.operator in ['In', 'NotIn'])": (
            "give values for In and NotIn, and none for Exists and DoesNotExist"
        ),
    },
    policy.Window: {
        "self.start != self.end": (
            "start and end must differ; for a whole day write 00:00 and 24:00"
        ),
    },
    policy.Schedule: {
        "!has(self.interval) || duration(self.interval) >= duration('1s')": (
            "interval must be 1s or longer"
        ),
    },
    policy.Policy: {
        **{
            f"!has(self.goals) || self.goals.filter(goal, has(goal.{name})).size() < 2": (
                f"goals lists {name} twice; remove one"
            )
            for name in goals.LISTED_ONCE
        },
        "!has(self.goals) || !self.goals.exists(goal, has(goal.pack)) || "
        "!self.goals.exists(goal, "
        f"has(goal.balance) && {_filled('goal.balance.maxDeviation')})": (
            "balance.maxDeviation would refill the nodes that pack empties; "
            "use balance.maxUtilization"
        ),
        "!has(self.goals) || "
        "self.goals.all(goal, !has(goal.retire) || !has(goal.retire.maxAge) || "
        "duration(goal.retire.maxAge) >= duration(self.protect.minPodAge))": (
            "retire.maxAge must not be shorter than protect.minPodAge"
        ),
        "!has(self.goals) || self.execution.surge in ['WhenNeeded', 'Always'] || "
        "!self.goals.exists(goal, has(goal.drain) && goal.drain.freeStuck)": (
            "drain.freeStuck needs execution.surge: WhenNeeded"
        ),
    },
}
_PLAIN = {
    inspect.StrType: "string",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
}


def schema_of(node, depth=0):
    """A CRD cannot refer to itself, so the tree of quotas is spelled out to its greatest depth."""
    match node:
        case inspect.Metadata():
            return _annotated(schema_of(node.type, depth), node.extra_json_schema)
        case inspect.UnionType() if len(node.types) == 3:
            return {"x-kubernetes-int-or-string": True}
        case inspect.VarTupleType() if depth == DEEPEST and hasattr(node.item_type, "cls"):
            return {"type": "array", "items": {"type": "object"}, "maxItems": 0}
        case inspect.UnionType() if node.includes_none:
            return schema_of(node.types[0])
        case inspect.UnionType():
            return _number_or_text(*map(schema_of, node.types))
        case inspect.StructType():
            return _object(node, depth + (node.cls is QuotaSpec))
        case inspect.VarTupleType():
            return _set(
                type="array", items=schema_of(node.item_type, depth), maxItems=node.max_length
            )
        case inspect.DictType():
            values = schema_of(node.value_type)
            return _set(type="object", additionalProperties=values, maxProperties=node.max_length)
        case inspect.LiteralType():
            return {"type": "string", "enum": list(node.values)}
        case inspect.DateTimeType():
            return {"type": "string", "format": "date-time"}
    limits = {
        "minimum": "ge",
        "maximum": "le",
        "minLength": "min_length",
        "maxLength": "max_length",
    }
    return _set(type=_PLAIN[type(node)], **{k: getattr(node, v, None) for k, v in limits.items()})


def _set(**fields):
    return {key: value for key, value in fields.items() if value is not None}


def _rules(messages):
    checks = [{"rule": test, "message": message} for test, message in messages.items()]
    return {"x-kubernetes-validations": checks}


def _number_or_text(number, text):
    (check,) = text["x-kubernetes-validations"]
    in_range = f"self >= {number['minimum']} && self <= {number['maximum']}"
    # Older API servers price a CEL match on such a field as if it had no maxLength, and refuse the
    # CRD. So the pattern decides, and the rule only adds its message to the usual mistakes.
    plausible = "self < ':' && (!self.endsWith('%') || size(self) <= 3 || self == '100%')"
    return {
        "x-kubernetes-int-or-string": True,
        "maxLength": text["maxLength"],
        "pattern": f"^({FORMS['count or percentage'].pattern})$",
        **_rules({f"type(self) == int ? {in_range} : {plausible}": check["message"]}),
    }


def _annotated(schema, extra):
    if form := extra.get("title"):
        # A CEL rule can say how to mend the value, where `pattern` would print the pattern.
        test = f"self.matches({json.dumps(f'^({FORMS[form].pattern})$', ensure_ascii=False)})"
        if form == "time zone":
            test += " && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0"
        schema |= _rules({test: f"must be {FORMS[form].fix}"})
    return _set(description=extra.get("description")) | schema


def _object(node, depth):
    properties = {}
    for field in node.fields:
        properties[field.encode_name] = schema = schema_of(field.type, depth)
        if isinstance(field.default, msgspec.Struct):
            schema["default"] = {}
        elif field.default not in (msgspec.NODEFAULT, None, ()):
            schema["default"] = json.loads(msgspec.json.encode(field.default))
    required = [field.encode_name for field in node.fields if field.required] or None
    checks = _rules(RULES[node.cls]) if node.cls in RULES else {}
    return _set(type="object", required=required, properties=properties) | checks


def _column(name, path, kind="string", **more):
    return {"name": name, "type": kind, "jsonPath": path, **more}


def _condition(name, field):
    return f'.status.conditions[?(@.type=="{name}")].{field}'


_AGE = _column("Age", ".metadata.creationTimestamp", "date")


def crd():
    columns = [
        _column("Mode", ".spec.mode"),
        _column("Ready", _condition("Ready", "status")),
        _column("Balanced", _condition("Balanced", "status")),
        _column("Moves", ".status.plan.evictions", "integer"),
        _AGE,
        _column("Suspended", ".spec.suspend", "boolean", priority=1),
        _column("Message", _condition("Balanced", "message"), priority=1),
    ]
    schema = _resource(
        "What a balanced cluster is, and what Trimtab may do to get there.",
        (policy.Policy, "If empty, it only reports."),
        (Status, "What the last cycle found."),
    )
    return _definition(policy, "Cluster", "rbp", columns, schema)


def rule_crd():
    columns = [
        _column("Ready", _condition("Ready", "status")),
        _column("Pods", ".status.pods", "integer"),
        _column("Suspended", ".spec.suspend", "boolean"),
        _column("Last eviction", ".status.evictions[0].time", "date"),
        _AGE,
        _column("Message", _condition("Ready", "message"), priority=1),
    ]
    schema = _resource(
        "When and how fast Trimtab may move some pods of this namespace.",
        (rule.RuleSpec, "It narrows the cluster's policies, and may give consent."),
        (rule.RuleStatus, "What is planned for these pods, and what was done."),
    )
    return _definition(rule, "Namespaced", "rbr", columns, schema)


def _resource(description, *parts):
    spec, status = (
        {"description": text, "default": {}} | schema_of(inspect.type_info(shape))
        for shape, text in parts
    )
    status["properties"]["conditions"] |= {
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
    }
    properties = {"spec": spec, "status": status}
    return {"description": description, "type": "object", "properties": properties}


def _definition(model, scope, short_name, columns, schema):
    version = {
        "name": policy.VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
        "schema": {"openAPIV3Schema": schema},
    }
    names = {"kind": model.KIND, "plural": model.PLURAL, "singular": model.KIND.lower()}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{model.PLURAL}.{policy.GROUP}"},
        "spec": {
            "group": policy.GROUP,
            "scope": scope,
            "names": names | {"shortNames": [short_name]},
            "versions": [version],
        },
    }


_PORT = {"type": "integer", "minimum": 1024, "maximum": 65535}
_TEXTS = {"type": "object", "additionalProperties": {"type": "string"}}
_LIST_OF_TEXTS = {"type": "array", "items": {"type": "string"}}
_URL = {"type": "string", "pattern": r"^(https?://[^@\s]+)?$"}
_SPECIAL_VALUES = {
    "kind": {"enum": ["Deployment", "Job", "CronJob"]},
    "image.pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    "image.digest": {"type": "string", "pattern": "^(sha256:[0-9a-f]{64})?$"},
    "policy.name": {"type": "string", "pattern": "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"},
    "log.level": {"enum": ["info", "warning", "error"]},
    "log.format": {"enum": ["json", "text"]},
    **dict.fromkeys(("prometheus.url", "proxy.http", "proxy.https"), _URL),
    **dict.fromkeys(("prometheus.match", "proxy.noProxy", "extraArgs"), _LIST_OF_TEXTS),
    **dict.fromkeys(("steering.port", "metrics.port"), _PORT),
    **{
        name: {"type": "object"}
        for name in ("resources", "podSecurityContext", "affinity", "global")
    },
}


def values_schema(values):
    """Each value has the type of its default. `global` is what a parent chart passes down."""
    head = {"$schema": "http://json-schema.org/draft-07/schema#"}
    return head | _value_schema(values | {"global": {}}, "")


def _value_schema(value, path):
    if path in _SPECIAL_VALUES:
        return _SPECIAL_VALUES[path]
    if path == "policy.spec":
        return _closed(schema_of(inspect.type_info(policy.Policy)))
    if isinstance(value, dict) and (not value or path.endswith(".labels")):
        return _TEXTS
    if isinstance(value, dict):
        inner = {
            key: _value_schema(each, f"{path}.{key}".lstrip(".")) for key, each in value.items()
        }
        return {"type": "object", "additionalProperties": False, "properties": inner}
    kinds = {str: "string", bool: "boolean", int: "integer", list: "array"}
    return {"type": kinds[type(value)]} | ({"minimum": 0} if type(value) is int else {})


def _closed(schema):
    """The API server drops unknown fields silently, and a dropped selector selects everything."""
    dropped = ("description", "default", "x-kubernetes-validations")
    closed = {key: value for key, value in schema.items() if key not in dropped}
    if closed.pop("x-kubernetes-int-or-string", False):
        closed["type"] = ["integer", "string"]
    if isinstance(values := schema.get("additionalProperties"), dict):
        closed["additionalProperties"] = _closed(values)
    if "items" in schema:
        closed["items"] = _closed(schema["items"])
    if "properties" in schema:
        properties = {name: _closed(each) for name, each in schema["properties"].items()}
        closed |= {"properties": properties, "additionalProperties": False}
    return closed

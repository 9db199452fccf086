"""Short ways to write the Kubernetes objects of a test."""

from dataclasses import dataclass, field

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
LEGACY_ZONE = "failure-domain.beta.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
API_VERSIONS = {
    "Deployment": "apps/v1",
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "Job": "batch/v1",
    "PodDisruptionBudget": "policy/v1",
    "CSINode": "storage.k8s.io/v1",
    "VolumeAttachment": "storage.k8s.io/v1",
    **dict.fromkeys(("StorageClass", "CSIDriver", "CSIStorageCapacity"), "storage.k8s.io/v1"),
    **dict.fromkeys(("DeviceClass", "ResourceSlice"), "resource.k8s.io/v1"),
    **dict.fromkeys(("ResourceClaim", "ResourceClaimTemplate"), "resource.k8s.io/v1"),
    "Lease": "coordination.k8s.io/v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "ElasticQuotaTree": "scheduling.sigs.k8s.io/v1beta1",
    "ElasticQuota": "scheduling.x-k8s.io/v1alpha1",
    "PodGroup": "scheduling.x-k8s.io/v1alpha1",
    "ResourceFlavor": "kueue.x-k8s.io/v1beta1",
    "RebalanceRule": "trimtab.dev/v1alpha1",
    "Widget": "example.com/v1",
}


def resource(kind, name, metadata=None, **fields):
    head = {"apiVersion": API_VERSIONS.get(kind, "v1"), "kind": kind}
    return {**head, "metadata": {"name": name, **(metadata or {})}, **fields}


def node(name, zone=None, cpu=8, ready=True, labels=None, annotations=None, room=None, **spec):
    labels = {HOST: name, **({ZONE: zone} if zone else {}), **(labels or {})}
    amounts = {"cpu": str(cpu), "memory": "32Gi", "pods": "110", **(room or {})}
    status = {
        "capacity": amounts,
        "allocatable": amounts,
        "conditions": [{"type": "Ready", "status": str(ready)}],
    }
    metadata = {"labels": labels, "annotations": annotations or {}}
    return resource("Node", name, metadata, spec=spec, status=status)


def zones(names, **more):
    """One node in each zone, named after it."""
    return [node(name, name, **more) for name in names]


@dataclass
class App:
    """A workload, and how many of its pods start on each node. Node "" means Pending."""

    name: str
    on: dict
    cpu: float = 0.5
    kind: str = "Deployment"
    namespace: str = "default"
    budget: dict | None = None
    labels: dict = field(default_factory=dict)
    annotations: dict = field(default_factory=dict)
    pod: dict = field(default_factory=dict)
    container: dict = field(default_factory=dict)
    spec: dict = field(default_factory=dict)

    @property
    def seats(self):
        return [name for name, count in self.on.items() for _ in range(count)]

    def template(self):
        resources = {"requests": {"cpu": str(self.cpu), "memory": "256Mi"}}
        container = {"name": "main", "image": "app:1", "resources": resources, **self.container}
        labels = {"app": self.name, **self.labels}
        return {
            "metadata": {"labels": labels, "annotations": self.annotations},
            "spec": {"containers": [container], **self.pod},
        }

    def controller(self):
        spec = {"template": self.template(), "replicas": len(self.seats)}
        if self.kind == "Job":
            spec["parallelism"] = spec.pop("replicas")
            spec["template"]["spec"]["restartPolicy"] = "Never"
        elif self.kind != "ReplicationController":
            spec["selector"] = selecting(self.name)
        if self.kind == "StatefulSet":
            spec["podManagementPolicy"] = "Parallel"
        return resource(self.kind, self.name, {"namespace": self.namespace}, spec=spec | self.spec)

    def disruption_budget(self):
        spec = {"selector": selecting(self.name), **self.budget}
        return resource("PodDisruptionBudget", self.name, {"namespace": self.namespace}, spec=spec)


def placeholder(name, on, cpu, **more):
    """For a dump. An API server sets the priority itself, from a class."""
    pod = more.pop("pod", {"priority": -10})
    return App(name, on, cpu, pod=pod, container={"image": "registry.k8s.io/pause:3.10"}, **more)


def selecting(app):
    return {"matchLabels": {"app": app}}


def spread_rule(app, key, hard=True, **more):
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    rule = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": when}
    return {**rule, "labelSelector": selecting(app), **more}


def spreading(*rules):
    return {"topologySpreadConstraints": list(rules)}


def term(app, key=HOST, **more):
    return {"topologyKey": key, "labelSelector": selecting(app), **more}


def apart_from(*terms):
    return {"affinity": {"podAntiAffinity": {REQUIRED: list(terms)}}}


def beside(*terms):
    return {"affinity": {"podAffinity": {REQUIRED: list(terms)}}}


def expression(key, operator, *values):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def on_nodes(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def preferring(key, value, weight=1):
    liked = {"weight": weight, "preference": {"matchExpressions": [expression(key, "In", value)]}}
    return {"affinity": {"nodeAffinity": {PREFERRED: [liked]}}}


def rather(*weighted):
    """Preferred pod affinity for each weight and term; with a weight below zero, anti-affinity."""
    sides = {}
    for weight, each in weighted:
        side = sides.setdefault("podAffinity" if weight > 0 else "podAntiAffinity", {PREFERRED: []})
        side[PREFERRED].append({"weight": abs(weight), "podAffinityTerm": each})
    return {"affinity": sides}


def taint(key, effect="NoSchedule", value="yes"):
    return {"key": key, "value": value, "effect": effect}


def mounting(*claims):
    return {"volumes": [{"name": c, "persistentVolumeClaim": {"claimName": c}} for c in claims]}


def claim_spec(mode="ReadWriteOnce"):
    return {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}


def disk(name, zone=None, mode="ReadWriteOnce", labels=None):
    """A volume and the claim that is bound to it."""
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": [mode],
        "csi": {"driver": "disk.example.com", "volumeHandle": name},
    }
    if zone:
        terms = [{"matchExpressions": [expression(ZONE, "In", zone)]}]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    claim = claim_spec(mode) | {"volumeName": name}
    return [
        resource("PersistentVolume", name, {"labels": labels or {}}, spec=spec),
        resource("PersistentVolumeClaim", name, {"namespace": "default"}, spec=claim),
    ]


def with_disks():
    """StatefulSet fields that give replica n of `db` the claim `data-db-n`."""
    return {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}


def attach_limit(node_name, count):
    driver = {"name": "disk.example.com", "nodeID": node_name, "allocatable": {"count": count}}
    return resource("CSINode", node_name, spec={"drivers": [driver]})


def rule(name="team", namespace="default", **spec):
    return resource("RebalanceRule", name, {"namespace": namespace}, spec=spec)


def policy(keys=None, max_skew=1, **spec):
    settings = {"maxSkew": max_skew, **({} if keys is None else {"topologyKeys": keys})}
    protect = {"minPodAge": "0s", **spec.pop("protect", {})}
    spec = {"mode": "Apply", "goals": [{"spread": settings}], "protect": protect, **spec}
    head = {"apiVersion": "trimtab.dev/v1alpha1", "kind": "RebalancePolicy"}
    return {**head, "metadata": {"name": "test"}, "spec": spec}

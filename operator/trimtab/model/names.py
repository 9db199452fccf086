"""Labels, annotations and taints that mean something to Trimtab."""

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
CURRENT_LABEL = {
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": REGION,
}
LEGACY_LABEL = {current: legacy for legacy, current in CURRENT_LABEL.items()}

STEERING_GATE = "trimtab.dev/steering"
QUOTA_GATE = "trimtab.dev/quota"
REQUESTED_AT = "trimtab.dev/requestedAt"
MIN_SURVIVORS = "trimtab.dev/min-survivors"
PLACEHOLDER = "trimtab.dev/placeholder"
PER_NODE, DESIGNED_AS = "trimtab.dev/per-node", "trimtab.dev/designed-as"
LAYOUT_PART = "trimtab.dev/layout-part"
PROTECT = "trimtab.dev/protect"
DISPOSABLE_VOLUMES = "trimtab.dev/disposable-volumes"
SURGED = "trimtab.dev/surged"
"""A label on a pod that is waiting for its replacement. It keeps the pod's template hash."""
CORDONED_BY = "trimtab.dev/cordoned-by"
"""An annotation on a node, with the policy's name."""
LEADER = "trimtab.dev/leader"
"""A label on the pod of the operator that acts, where another stands by."""
# Cluster Autoscaler copies a node's other taints into its template for new nodes.
TAINT_PREFIX = "status-taint.cluster-autoscaler.kubernetes.io/trimtab-"
RELIEVING, RESERVED = f"{TAINT_PREFIX}relieving", f"{TAINT_PREFIX}reserved"
RUN_TAINTS = (RELIEVING, RESERVED)
EMPTIED = f"{TAINT_PREFIX}emptied-until"
"""A taint whose value is when it expires, in seconds since the epoch."""
CURRENT_TAINT = {key.replace(TAINT_PREFIX, "trimtab.dev/"): key for key in (*RUN_TAINTS, EMPTIED)}
"""By the keys that earlier releases set."""

DEFAULT_SCHEDULER = "default-scheduler"
APP_NAME = "app.kubernetes.io/name"
TEMPLATE_HASH = "pod-template-hash"
MIRROR = "kubernetes.io/config.mirror"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
PREFER_NO_EVICTION = "descheduler.alpha.kubernetes.io/prefer-no-eviction"
DESCHEDULER_EVICT = "descheduler.alpha.kubernetes.io/evict"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_LOCAL_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
DAEMON_SET_POD = "cluster-autoscaler.kubernetes.io/daemonset-pod"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
EVICTION_COST = "scheduling.koordinator.sh/eviction-cost"
POD_GROUP = "scheduling.x-k8s.io/pod-group"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"

# All other annotations are dropped on reading: they are large, and can hold secrets.
ANNOTATIONS = frozenset(
    {
        PROTECT,
        DISPOSABLE_VOLUMES,
        DAEMON_SET_POD,
        MIN_SURVIVORS,
        PLACEHOLDER,
        MIRROR,
        DELETION_COST,
        PREFER_NO_EVICTION,
        DESCHEDULER_EVICT,
        SAFE_TO_EVICT,
        SAFE_LOCAL_VOLUMES,
        SCALE_DOWN_DISABLED,
        DO_NOT_DISRUPT,
        EVICTION_COST,
        VOLCANO_GROUP,
    }
)

DRAINING_TAINTS = frozenset({"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"})
AUTOSCALER_TAINTS = DRAINING_TAINTS | {
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/unregistered",
}
# Kubernetes sets these for a cordon, a node's conditions and its start, and removes them again.
PASSING_TAINT_PREFIXES = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", RESERVED)
# Reasons of the Events by which Cluster Autoscaler and Karpenter promise a pod a node.
SCALE_UP_REASONS = ("TriggeredScaleUp", "Nominated")

USUAL_CONDITIONS = (
    "PodScheduled",
    "PodReadyToStartContainers",
    "Initialized",
    "ContainersReady",
    "Ready",
)
"""A Ready pod has them all, so it need not keep them."""

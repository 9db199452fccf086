"""What Trimtab knows of other people's software. Add a line to teach it more.

In owners, taints and volumes, `*` stands for any text. A policy adds to these tables in `known` and
`protect.disposableVolumes`.
"""

import re
from enum import Enum, auto
from functools import lru_cache

from trimtab.model.names import REGION, TAINT_PREFIX, ZONE
from trimtab.model.patterns import matches, matches_any


class Runs(Enum):
    """What an owner's pods are to it."""

    REPLICAS = auto()
    """It replaces each with one like it."""
    ONE_PER_NODE = auto()
    TASKS = auto()
    """Each runs once, and the owner may take its loss for a failure."""
    GROUP = auto()
    """The loss of one restarts others."""
    MEMBERS = auto()
    """Each has a role or a session of its own, however alike they look."""


# As Kind.group, or as Kind alone for Kubernetes' own. The first match counts.
OWNERS = {
    "Deployment": Runs.REPLICAS,
    "ReplicaSet": Runs.REPLICAS,
    "ReplicationController": Runs.REPLICAS,
    "StatefulSet": Runs.REPLICAS,
    "Job": Runs.TASKS,
    "Node": Runs.ONE_PER_NODE,
    "*DaemonSet": Runs.ONE_PER_NODE,
    "*DaemonSet.*": Runs.ONE_PER_NODE,
    "Rollout.argoproj.io": Runs.REPLICAS,
    "CloneSet.apps.kruise.io": Runs.REPLICAS,
    "StatefulSet.apps.kruise.io": Runs.REPLICAS,
    "StatefulSet.apps.pingcap.com": Runs.REPLICAS,
    "DeploymentConfig.apps.openshift.io": Runs.REPLICAS,
    "StrimziPodSet.core.strimzi.io": Runs.REPLICAS,
    "BroadcastJob.apps.kruise.io": Runs.ONE_PER_NODE,
    "ExtendedDaemonSetReplicaSet.datadoghq.com": Runs.ONE_PER_NODE,
    "Workflow.argoproj.io": Runs.TASKS,
    "TaskRun.tekton.dev": Runs.TASKS,
    "SparkApplication.sparkoperator.k8s.io": Runs.TASKS,
    "*.flyte.lyft.com": Runs.TASKS,
    "Runner.actions.summerwind.dev": Runs.TASKS,
    "Build.build.openshift.io": Runs.TASKS,
    "EphemeralRunner.actions.github.com": Runs.TASKS,
    "*Job.kubeflow.org": Runs.TASKS,
    "Job.*": Runs.TASKS,
    "Pod": Runs.GROUP,
    "LeaderWorkerSet.leaderworkerset.x-k8s.io": Runs.GROUP,
    "JobSet.jobset.x-k8s.io": Runs.GROUP,
    "PodClique.grove.io": Runs.GROUP,
    "RayCluster.ray.io": Runs.GROUP,
    "RoleBasedGroup.workloads.x-k8s.io": Runs.GROUP,
    "Cluster.postgresql.cnpg.io": Runs.MEMBERS,
    "CouchbaseCluster.couchbase.com": Runs.MEMBERS,
    "FoundationDBCluster.apps.foundationdb.org": Runs.MEMBERS,
    "ArangoDeployment.database.arangodb.com": Runs.MEMBERS,
    "EtcdCluster.etcd.database.coreos.com": Runs.MEMBERS,
    "VirtualMachineInstance.kubevirt.io": Runs.MEMBERS,
    "GameServer.agones.dev": Runs.MEMBERS,
    "InstanceSet.workloads.kubeblocks.io": Runs.MEMBERS,
    "*.longhorn.io": Runs.MEMBERS,
}

# A claim that one of these owns may be deleted with its pod. A CloneSet does so unless told not to.
CLAIM_DELETERS = frozenset(["Pod", "CloneSet.apps.kruise.io"])

# Labels that tell of an owner further up than Trimtab reads.
OWNER_LABELS = {
    "leaderworkerset.sigs.k8s.io/name": "LeaderWorkerSet.leaderworkerset.x-k8s.io",
    "leaderworkerset.sigs.k8s.io/group-index": "LeaderWorkerSet.leaderworkerset.x-k8s.io",
    "jobset.sigs.k8s.io/jobset-name": "JobSet.jobset.x-k8s.io",
}

# Labels that a pod gets from the node that it lands on.
PLACEMENT_LABELS = (ZONE, REGION)

# The emptyDirs that a mesh injects. A name that an application could use too counts only beside
# the container that is given here.
MESH_VOLUMES = {
    "istio-data": "",
    "istio-envoy": "",
    "istio-xds": "",
    "workload-socket": "istio-proxy",
    "credential-socket": "istio-proxy",
    "workload-certs": "istio-proxy",
    "linkerd-proxy-init-xtables-lock": "",
    "linkerd-identity-end-entity": "",
    "consul-connect-inject-data": "",
    "kuma-init-tmp": "",
    "kuma-sidecar-tmp": "",
    "envoy-access-logs": "consul-dataplane",
    "envoy-tracing-config": "envoy",
    "dapr-components-unix-domain-socket": "",
}

# They mean "not yet" or "for a moment", and whoever set them removes them again.
TRANSIENT_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/*-pressure",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/*",
    "*/agent-not-ready",
    "readiness.k8s.io/*",
    "startup-taint.cluster-autoscaler.kubernetes.io/*",
    "status-taint.cluster-autoscaler.kubernetes.io/*",
    "ignore-taint.cluster-autoscaler.kubernetes.io/*",
    "cni.istio.io/not-ready",
    "node.cluster.x-k8s.io/uninitialized",
    "node.gardener.cloud/critical-components-not-ready",
    "node.projectcalico.org/network-not-ready",
    "node.gke.io/balloon-pod-resize",
    "NodeWithImpairedVolumes",
    # Whoever sets one of these drains the node too.
    "aws-node-termination-handler/*",
    "cloud.google.com/impending-node-termination",
    "cloud.google.com/maintenance-window-started",
    "karpenter.sh/disruption",
    "remediator.kubernetes.azure.com/unschedulable",
    "node.cluster.x-k8s.io/outdated-revision",
    "deployment.machine.sapcloud.io/prefer-no-schedule",
    "weave.works/kured-node-reboot",
    "UpdateInProgress",
)

# Profiles of kube-scheduler with its usual filters, and scores that prefer full nodes.
PACKING_SCHEDULERS = (
    "gke.io/optimize-utilization-scheduler",
    "bin-packing-scheduler",
)

# The label of a node that stands for a service, and the key of its taint.
VIRTUAL_NODE_LABELS = (
    ("type", "virtual-kubelet"),
    ("eks.amazonaws.com/compute-type", "fargate"),
    ("liqo.io/type", "virtual-node"),
    ("node.kubernetes.io/instance-type", "eklet"),
)
VIRTUAL_NODE_TAINTS = (
    "virtual-kubelet.io/provider",
    "virtual-node.liqo.io/not-allowed",
    "eks.tke.cloud.tencent.com/eklet",
)

DEVICE_API = "resource.k8s.io/v1"
# With a class's name, the resources as which Trimtab counts devices and room for ephemeral volumes.
DEVICES, STORAGE = "deviceclass.resource.k8s.io/", "storageclass.storage.k8s.io/"
# With its name, the extended resource that every DeviceClass has.
IMPLICIT_DEVICES = "deviceclass.resource.kubernetes.io/"
# The devices of these drivers connect the pods of one job across nodes.
GROUP_DEVICE_DRIVERS = ("compute-domain.nvidia.com",)

CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"
DEFAULT_CLASS_ANNOTATIONS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
# The CSI driver that does the work of each.
IN_TREE_PROVISIONERS = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/azure-file": "file.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    "kubernetes.io/vsphere-volume": "csi.vsphere.vmware.com",
    "kubernetes.io/portworx-volume": "pxd.portworx.com",
    "kubernetes.io/no-provisioner": "",
}

OS_LABELS = ("kubernetes.io/os", "beta.kubernetes.io/os")
USUAL_OS = "linux"
# Node labels that an image must be built for, each with its older name.
PLATFORM_LABELS = (
    OS_LABELS,
    ("kubernetes.io/arch", "beta.kubernetes.io/arch"),
    ("node.kubernetes.io/windows-build",),
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words in the name of an image, a container or a workload that keeps data.
DATABASES = _words(
    "alertmanager cassandra clickhouse cockroach cockroachdb consul couchbase couchdb database db "
    "elasticsearch etcd grafana influxdb ingester jenkins kafka loki mariadb minio mongo mongodb "
    "mssql mysql nats neo4j opensearch percona postgis postgres postgresql prometheus qdrant "
    "rabbitmq redis redpanda registry scylla solr timescaledb valkey vault victoriametrics "
    "zookeeper"
)
# Words in the name of a volume that holds data, and of one that does not.
DATA_VOLUMES = _words(
    "backup backups chunks data datadir journal pgdata queue snapshots spool state storage store "
    "tsdb uploads wal"
)
# A database may keep its data in a volume with one of these, as in kafka-logs or jenkins-home.
AMBIGUOUS_VOLUMES = _words("home log logs")
SCRATCH_VOLUMES = _words(
    "bin cert certs conf config home keyring log logs plugin plugins run scratch shm sock socket "
    "sockets temp tls tmp tmpfs"
)


@lru_cache(maxsize=1024)
def runs(qualified_kind: str) -> Runs | None:
    return next((each for name, each in OWNERS.items() if matches(qualified_kind, name)), None)


@lru_cache(maxsize=1024)
def is_transient(taint_key: str) -> bool:
    return matches_any(taint_key, TRANSIENT_TAINTS) and not taint_key.startswith(TAINT_PREFIX)


PLACEHOLDER_CLASSES = re.compile("over-?provision|placeholder|balloon|headroom")
"""In the names that guides and charts give to the PriorityClass of placeholders."""
PAUSE_IMAGE = "registry.k8s.io/pause:3.10"

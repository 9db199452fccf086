"""Removes what steering leaves behind if its process dies. Only the Lease's holder may call it."""

from dataclasses import dataclass

import structlog

from trimtab.kube.api import Api
from trimtab.kube.cluster import LiveCluster
from trimtab.kube.webhook import CONFIGURATION
from trimtab.model.errors import ClusterError
from trimtab.model.objects import Pod

log = structlog.get_logger()


@dataclass(frozen=True)
class Leftovers:
    webhook: bool
    pods: list[Pod]


def remove_leftovers(api: Api, cluster: LiveCluster) -> Leftovers:
    pods, failures = cluster.gated_pods(), []
    for pod in pods:
        try:
            cluster.release(pod)
            log.info("released a pod that was left gated", pod=pod.key)
        except ClusterError as error:  # One that fails must not keep the others waiting.
            failures.append(error)
    # Who may not even look at webhooks does not steer; one left by someone else fails open.
    if webhook := api.read("get", CONFIGURATION).checked(403, 404).code == 200:
        api.send("delete", CONFIGURATION).checked(404)
        log.info("removed a webhook configuration that was left behind")
    if failures:
        raise failures[0]
    return Leftovers(webhook, pods)

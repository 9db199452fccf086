"""`trimtab snapshot`."""

import sys
import time

import click
import msgspec
from msgspec.structs import replace

from trimtab.cli import options
from trimtab.cli.measuring import meter_of, with_prometheus
from trimtab.cli.printing import log_next
from trimtab.cli.source import Source, with_source
from trimtab.kube.decode.kinds import collector_paused
from trimtab.kube.files.anonymize import anonymized
from trimtab.kube.files.dumps import Dump
from trimtab.kube.files.policy_choice import choose
from trimtab.kube.files.snapshot_format import Item, lines_of, objects_of
from trimtab.kube.files.stored_policies import trimmed_policies
from trimtab.logs import log
from trimtab.model.cluster.snapshot import Snapshot
from trimtab.model.crd.policy import KIND
from trimtab.report.data import policy_document
from trimtab.report.screen import Next, command
from trimtab.report.text import counted


@options.command_with_examples(
    "trimtab snapshot > cluster.json",
    "trimtab snapshot --policy policy.yaml --anonymize > report.json",
)
@with_prometheus
@with_source
@click.option("--anonymize", is_flag=True, help="Replace every name, label and taint.")
def snapshot(source: Source, anonymize: bool) -> None:
    """Print what planning needs of the cluster, for plan -f."""
    policy = policy_document(source.policy) if source.policy_file else None
    with collector_paused():
        if source.files:
            dump = Dump(source.files, trimming=True)
            header = dump.header_at(time.time())
            dump.snapshot(0)  # For its complaints.
            items = dump.trimmed
            items += [] if policy else trimmed_policies(dump.policies)
        else:
            from trimtab.kube.live.capture import capture

            header, items = capture(options.connect(source.kubeconfig, source.context))
        if meter := meter_of(source.prometheus):
            cluster = Snapshot.of(objects_of(items), header.taken_at.timestamp())
            header = replace(header, use=meter.read(cluster))
        if policy:
            header, items = replace(header, policy=policy), _without_policies(items)
        elif anonymize or source.policy_name is not None:
            documents = (msgspec.json.encode(item) for item in items if item["kind"] == KIND)
            choice = choose(documents, source.policy_name, header.policy)
            chosen = policy_document(choice.policy) if choice.origin else None
            header = replace(header, policy=chosen)
            if anonymize and choice.older_policies:
                log.warning("an anonymized snapshot lacks the older policies, so plans may differ")
        if anonymize:
            header, items = anonymized(header, _without_policies(items))
    sys.stdout.buffer.writelines(lines_of(header, items))
    nodes, pods = (
        counted(sum(i["kind"] == kind for i in items), kind.lower()) for kind in ("Node", "Pod")
    )
    log.info(f"wrote a snapshot of {nodes} and {pods}")
    log_next(Next("plan from it", [command("plan", "-f", "FILE")]))


def _without_policies(items: list[Item]) -> list[Item]:
    return [item for item in items if item["kind"] != KIND]

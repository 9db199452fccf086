"""`trimtab snapshot`."""

import sys
from datetime import UTC, datetime

import click
from msgspec.structs import replace

from trimtab.cli import options
from trimtab.cli.source import Source, with_source
from trimtab.kube.captures import FORMAT_VERSION, Cover, lines_of
from trimtab.kube.dumps import Dump
from trimtab.kube.kinds import collector_paused
from trimtab.kube.policies import named_policy
from trimtab.kube.pseudonyms import anonymized
from trimtab.report.data import policy_document


@click.command(
    epilog=options.examples(
        "trimtab snapshot > cluster.json",
        "trimtab snapshot --policy policy.yaml --anonymize > report.json",
    )
)
@with_source
@click.option("--anonymize", is_flag=True, help="Replace every name, label and taint.")
def snapshot(source: Source, anonymize: bool) -> None:
    """Print what planning needs of the cluster, and nothing else. plan -f reads it."""
    policy = policy_document(source.policy) if source.policy_file else None
    with collector_paused():
        if source.files:
            dump = Dump(source.files, trimming=True)
            dump.snapshot(0)  # For its complaints.
            cover, items = dump.cover or Cover(FORMAT_VERSION, datetime.now(UTC)), dump.trimmed
        else:
            from trimtab.kube.capturing import capture

            cover, items = capture(options.connect(source.kubeconfig, source.context))
        cover = replace(cover, policy=policy or cover.policy)
        if anonymize:
            if cover.policy:
                whole = policy_document(named_policy(cover.policy, "the snapshot's policy"))
                cover = replace(cover, policy=whole)
            cover, items = anonymized(cover, items)
    sys.stdout.buffer.writelines(lines_of(cover, items))

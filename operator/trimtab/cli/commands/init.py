"""`trimtab init`."""

import click

from trimtab.analysis.advice.first_policy import first_policy
from trimtab.cli import advising, options
from trimtab.cli.printing import log_next
from trimtab.cli.source import Source, dump_files
from trimtab.kube.files.policy_choice import Choice
from trimtab.planning.problem.deadline import Deadline
from trimtab.report.first_policy import first_policy_text
from trimtab.report.screen import Next, command


@options.command_with_examples(
    "trimtab init > policy.yaml", "trimtab init -f dump.json > policy.yaml"
)
@dump_files
@options.cluster
@advising.time_limit
def init(
    files: tuple[str, ...], kubeconfig: str | None, context: str | None, time_limit: float
) -> None:
    """Print a first policy that suits the cluster.

    It is in Plan mode, and holds the low-risk changes of `trimtab advise` that gain.
    """
    source = Source(files, None, kubeconfig, context)
    snapshot, history = source.read(Choice())
    first = first_policy(snapshot, history, Deadline(time_limit), advising.signs_of_life())
    click.echo(first_policy_text(first))
    log_next(Next("see its plan", [command("plan", *source.cluster_flags, "--policy", "FILE")]))

"""`trimtab convert`."""

import click

from trimtab.cli import options
from trimtab.cli.printing import log_next
from trimtab.cli.source import dump_files
from trimtab.logs import log
from trimtab.model.errors import InputError
from trimtab.report.screen import Next, command
from trimtab.report.text import have


@options.command_with_examples(
    "trimtab convert descheduler.yaml > policy.yaml",
    "helm get manifest descheduler -n kube-system | trimtab convert -",
)
@click.argument("file", type=options.FILE, required=False)
@dump_files
def convert(file: str | None, files: tuple[str, ...]) -> None:
    """Turn a DeschedulerPolicy into RebalancePolicies.

    FILE, or -f, holds it bare, in its ConfigMap, or as the values of its Helm chart. The result is
    in Plan mode. What does not carry over exactly is listed on stderr.
    """
    from trimtab.kube.descheduler.conversion import convert_file
    from trimtab.kube.descheduler.fields import Effect

    if len(given := [*files, *filter(None, [file])]) != 1:
        raise InputError("give one file with the descheduler's policy, or - for stdin")
    conversion = convert_file(given[0])
    click.echo(conversion.text(), nl=False)
    names = [each["metadata"]["name"] for each in conversion.documents]
    wider = sum(note.effect is Effect.WIDER for note in conversion.notes)
    made = f"{len(names)} policies" if conversion.more else "1 policy"
    log.info(
        f"wrote {made} in Plan mode; {have(wider, 'note', 'says', 'say')} that it may evict more"
    )
    for note in conversion.notes:
        say = log.info if note.effect is Effect.NOTE else log.warning
        place = {"at": ", ".join(note.paths)} if note.paths else {}
        say(f"{note.effect.value}: {note.text}", **place)
    chosen = ("--policy-name", names[0]) * bool(conversion.more)
    log_next(Next("see what it would do", [command("plan", "--policy", "FILE", *chosen)]))

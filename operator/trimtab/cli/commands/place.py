"""`trimtab place`."""

import click

from trimtab.cli import options


@click.command(epilog=options.examples("trimtab place -f examples/shop.yaml"))
@click.option(
    "-f", "--filename", type=options.FILE, required=True, help="A list of nodes and workloads."
)
@options.output
def place(filename: str, output: str) -> None:
    """Design a layout before any cluster exists. Exits 3 if the demands cannot be met."""
    from trimtab.kube.sketches import read_sketch
    from trimtab.model.policy import Policy
    from trimtab.planning.design import design
    from trimtab.report.data import serialised
    from trimtab.report.design import design_document, design_lines

    snapshot, demands = read_sketch(filename)
    found = design(snapshot, demands, Policy())
    if output == "table":
        click.echo("\n".join(design_lines(found, snapshot)))
    else:
        click.echo(serialised(design_document(found, snapshot), output))
    if found.conflict:
        raise SystemExit(3)

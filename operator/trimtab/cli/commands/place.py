"""`trimtab place`."""

import click

from trimtab.cli import options


@click.command(epilog=options.examples("trimtab place -f examples/shop.yaml"))
@click.option(
    "-f", "--filename", type=options.FILE, required=True, help="A list of nodes and workloads."
)
def place(filename: str) -> None:
    """Design a layout before any cluster exists. Exits 3 if the demands cannot be met."""
    from trimtab.kube.sketches import read_sketch
    from trimtab.model.policy import Policy
    from trimtab.planning.design import design
    from trimtab.report.design import design_lines

    snapshot, demands = read_sketch(filename)
    found = design(snapshot, demands, Policy())
    click.echo("\n".join(design_lines(found, snapshot)))
    if found.conflict:
        raise SystemExit(3)

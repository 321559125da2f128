"""The command line. It handles arguments, and leaves the work to the rest of the package."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def main() -> None:
    """See backprop through a graph, and check gradients that were derived by hand."""


@app.command()
def errata(
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("errata"),
) -> None:
    """Check the errata of UFLDL's backprop page, and write a report with diagrams."""
    from .ufldl.report import write_report

    for found in write_report(out):
        typer.echo(f"{found.number}  {found.standing:<10}  {found.claim}\n{'':16}{found.gist}")
    typer.echo(f"\nOpen {out / 'index.html'} for the diagrams and the evidence.")

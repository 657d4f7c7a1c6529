from pathlib import Path
from typing import Annotated

import typer

from fdnet_d2.errors import require_training


def command(
    run: Annotated[Path, typer.Argument(help="The folder that training wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx file to write.")],
    int8: Annotated[
        bool, typer.Option("--int8", help="Faster on a CPU, and a little less exact.")
    ] = False,
) -> None:
    """Write a run's model as one ONNX file, which detects without PyTorch."""
    require_training()
    from rich.console import Console

    from fdnet_d2.engine.exporting import export_run

    with Console(stderr=True).status("Exporting"):
        export_run(run, output, int8)
    typer.echo(f"Wrote {output} ({output.stat().st_size / 1e6:.0f} MB)")

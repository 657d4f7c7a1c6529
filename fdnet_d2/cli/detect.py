"""`fdnet detect`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def command(
    scenes: Annotated[list[str], Argument(help="Scenes, or folders of them.")],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help=".geojson, .gpkg, .csv, .json (COCO), .png, .html, or .txt or .zip (DOTA Task 1).",
        ),
    ],
    model: Annotated[
        str | None,
        Option(help="optical, sar, a run or an .onnx file. Default: optical, or sar on radar."),
    ] = None,
    threshold: Annotated[
        float | None, Option(help="The lowest score kept, from 0.01. Default: the model's own.")
    ] = None,
    aoi: Annotated[Path | None, Option(help="Polygons to search within, such as water.")] = None,
    min_length: Annotated[
        float | None, Option(help="Keep ships of this many metres or more. Needs rotated boxes.")
    ] = None,
    gsd: Annotated[float | None, Option(help="Resample to this many metres a pixel.")] = None,
    bands: Annotated[
        str | None, Option(help="One band, or red, green and blue, from 1. For example 3,2,1.")
    ] = None,
    tile: Annotated[int | None, Option(help="The longest side of a tile, in pixels.")] = None,
    overlap: Annotated[int | None, Option(help="The pixels that neighbouring tiles share.")] = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
) -> None:
    """Find the ships in scenes, and write them to one file."""
    from fdnet_d2.detector import Detector

    result = Detector(model).detect_to_file(
        scenes,
        output,
        threshold=threshold,
        aoi=aoi,
        min_length=min_length,
        gsd=gsd,
        bands=None if bands is None else _band_numbers(bands),
        tile=tile,
        overlap=overlap,
        scheduler=scheduler,
        progress=True,
    )
    for reason in result.failures.values():
        typer.echo(f"error: {reason}", err=True)
    if result.scenes:
        total = len(result.scenes) + len(result.failures)
        by = f", with the {result.model.sensor} model" if result.model.sensor else ""
        typer.echo(
            f"Wrote {sum(map(len, result.scenes))} ship(s) from {len(result.scenes)} of {total} "
            f"scene(s) to {output}{by}, at threshold {result.scenes[0].threshold:.3g}."
            + (f" An earlier run had finished {result.resumed}." if result.resumed else "")
        )
        if not any(map(len, result.scenes)) and (suits := result.model.suits):
            typer.echo(f"The model suits {suits}, and can miss every ship in other imagery.")
    if result.failures:
        raise typer.Exit(1)


def _band_numbers(text: str) -> list[int]:
    try:
        return [int(band) for band in text.replace(",", " ").split()]
    except ValueError:
        raise typer.BadParameter("give numbers, such as 3,2,1", param_hint="--bands") from None

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fdnet_d2.errors import require_training


def command(
    data: Annotated[Path, Argument(help="A folder of COCO, VOC, YOLO or DOTA labels and images.")],
    output: Annotated[Path, Option("--output", "-o", metavar="RUN", help="The folder to fill.")],
    overrides: Annotated[
        list[str] | None, Argument(metavar="[KEY VALUE]...", help="Config keys to change.")
    ] = None,
    preset: Annotated[
        str | None, Option(help="small (default on a CPU), paper (on a GPU), or a config file.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Epochs in all, SWA included.")] = None,
    minutes: Annotated[float | None, Option(help="Fit the whole schedule into this time.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with RUN, as it was set up.")] = False,
    start_from: Annotated[
        str | None,
        Option("--from", metavar="WEIGHTS", help="optical, sar, a run or weights to fine-tune."),
    ] = None,
    oriented: Annotated[
        bool | None,
        Option("--oriented/--plain", help="Learn rotated boxes too. Default: as WEIGHTS, or not."),
    ] = None,
    num_gpus: Annotated[int, Option(min=1, help="GPUs to train on.")] = 1,
) -> None:
    """Train a model on a folder of labels, score it and write a report."""
    require_training()
    from fdnet_d2.cli.output import print_scores
    from fdnet_d2.engine.launch import check_gpus, launch
    from fdnet_d2.engine.presets import folder_config
    from fdnet_d2.engine.run import EVALUATION
    from fdnet_d2.engine.training import train
    from fdnet_d2.evaluation.results import RESULTS_FILE

    overrides = overrides or []
    if num_gpus > 1 and "MODEL.DEVICE" not in overrides:
        check_gpus(num_gpus)
        overrides += ["MODEL.DEVICE", "cuda"]
    cfg = folder_config(
        data,
        output,
        preset=preset,
        epochs=epochs,
        minutes=minutes,
        resume=resume,
        oriented=oriented,
        start_from=start_from,
        overrides=overrides,
    )
    launch(partial(train, cfg, resume, progress_bar=True), cfg.MODEL.DEVICE, num_gpus)
    print_scores(sorted(Path(cfg.OUTPUT_DIR, EVALUATION).glob(f"*/{RESULTS_FILE}")))
    print(f"Report: {Path(cfg.OUTPUT_DIR, 'report.html')}")

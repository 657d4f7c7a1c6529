"""Searching files and folders: one bad scene never stops the others, and no work is lost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fdnet_d2.errors import FDNetError
from fdnet_d2.scenes.journal import Journal
from fdnet_d2.scenes.options import Options
from fdnet_d2.scenes.plan import Plan
from fdnet_d2.scenes.progress import progress_bars
from fdnet_d2.scenes.searchers import Searcher
from fdnet_d2.scenes.ships import Ships
from fdnet_d2.scenes.tile_detector import ModelDescription
from fdnet_d2.scenes.writers import check_output, write_ships


@dataclass
class JobResult:
    model: ModelDescription
    scenes: list[Ships] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # why, by scene
    resumed: int = 0  # scenes that an earlier run had finished


def run_job(
    scenes: Sequence[str],
    output: Path,
    search: Searcher,
    model: ModelDescription,
    model_fingerprint: str,
    options: Options,
    show_progress: bool,
) -> JobResult:
    """Write the ships of every scene that can be read. If none can, nothing is written."""
    options.check(model)
    check_output(output, scenes, model.classes, [options.aoi.path] if options.aoi else [])
    journal = Journal(output, model_fingerprint)
    result = JobResult(model)
    finished: dict[str, Ships] = {}

    def unfinished_plans() -> Iterator[Plan]:
        for scene in scenes:
            try:
                plan = Plan(scene, model, options)
            except FDNetError as error:
                result.failures[scene] = str(error)
                continue
            if (ships := journal.load(plan)) is None:
                yield plan
            else:
                finished[scene] = ships
                result.resumed += 1

    complete = False
    try:
        with progress_bars(len(scenes), show_progress) as bars:
            for plan, sightings in search(unfinished_plans()):
                bars.scenes_done(len(finished) + len(result.failures))
                try:
                    finished[plan.name] = plan.finish(list(bars.track(plan, sightings)))
                except FDNetError as error:
                    result.failures[plan.name] = str(error)
                else:
                    journal.save(plan, finished[plan.name])
            bars.scenes_done(len(scenes))
        result.scenes = [
            finished[scene].at_least(options.min_length) for scene in scenes if scene in finished
        ]
        if result.scenes:
            write_ships(result.scenes, output)
        complete = not result.failures
    finally:
        journal.close(complete)
    return result

import os
import signal
import socket
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from distributed import LocalCluster

from fdnet_d2 import Detector, FDNetError, detector
from fdnet_d2.scenes import cluster
from fdnet_d2.scenes.onnx_detector import OnnxTileDetector
from tests.rasters.geotiffs import UTM, write_raster
from tests.scenes.fakes import sea_with_dots


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as local:
        yield local.scheduler_address


def load_a_model_that_kills_one_worker(notes, path, threads):
    with (notes / "loads").open("a") as loads:
        print(os.getpid(), file=loads)
    model, tiles_left = OnnxTileDetector(path, threads), iter(range(20))

    def run_tile(tile, threshold):
        if next(tiles_left, None) is None:
            with suppress(FileExistsError):
                (notes / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return model(tile, threshold)

    return run_tile


def test_the_output_equals_one_process_also_when_a_worker_is_killed(
    tmp_path, archive, model, scheduler, monkeypatch
):
    write_raster(archive / "large.tif", sea_with_dots(3, 900, 1100).astype("float32"), **UTM)
    (archive / "cut.tif").write_bytes((archive / "a.tif").read_bytes()[:60_000])
    monkeypatch.chdir(tmp_path)
    finder = Detector(model)
    alone = finder.detect_to_file("archive", "alone.csv")
    assert sum(map(len, alone.scenes)) == 3 * 48 + 18 * 22

    monkeypatch.setattr(
        detector, "_open_on_worker", partial(load_a_model_that_kills_one_worker, tmp_path)
    )
    spread = finder.detect_to_file("archive", "spread.csv", scheduler=scheduler)
    assert Path("spread.csv").read_text() == Path("alone.csv").read_text()
    assert list(spread.failures) == list(alone.failures) == ["archive/cut.tif"]
    assert Path("killed").exists()
    loads = Path("loads").read_text().split()
    assert len(loads) == len(set(loads)) >= 2


def test_a_short_queue_gives_the_same_output(tmp_path, archive, model, scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "PARTS_AHEAD", 1)
    Detector(model).detect_to_file(archive, tmp_path / "alone.csv")
    Detector(model).detect_to_file(archive, tmp_path / "spread.csv", scheduler=scheduler)
    assert (tmp_path / "spread.csv").read_text() == (tmp_path / "alone.csv").read_text()


def test_a_model_that_workers_cannot_see_ends_the_job(tmp_path, archive, model, scheduler):
    finder = Detector(model)
    model.unlink()
    with pytest.raises(FDNetError, match="Workers must see the model"):
        finder.detect_to_file(archive, tmp_path / "ships.csv", scheduler=scheduler)


def test_a_scheduler_that_is_not_there_is_explained(tmp_path, archive, model, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as not_listening, pytest.raises(FDNetError, match="Cannot reach"):
        not_listening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{not_listening.getsockname()[1]}"
        Detector(model).detect_to_file(archive, tmp_path / "ships.csv", scheduler=address)


def test_a_cluster_that_loses_all_its_workers_ends_the_job(tmp_path, archive, model, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_WAIT_SECONDS", 0.2)
    monkeypatch.setattr(cluster.Client, "wait_for_workers", lambda *_, **__: None)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **options) as empty,
        pytest.raises(FDNetError, match="has no workers"),
    ):
        address = empty.scheduler_address
        Detector(model).detect_to_file(archive, tmp_path / "ships.csv", scheduler=address)

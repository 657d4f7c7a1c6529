import errno
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from fdnet_d2.engine import training
from fdnet_d2.engine.trainer import FDNetTrainer
from fdnet_d2.engine.weights import read_weights
from fdnet_d2.errors import FDNetError, Stopped
from tests.conftest import ROOT

pytestmark = pytest.mark.usefixtures("no_report")


class Killed(BaseException):
    pass


def kill(*_):
    raise Killed


def assert_same_weights(folder, other):
    ours, theirs = (read_weights(f / "model_final.pth")["model"] for f in (folder, other))
    assert [key for key in ours if not torch.equal(ours[key], theirs[key])] == []


def before_step(patch, iteration, action):
    run_step = FDNetTrainer.run_step

    def patched(trainer):
        if trainer.iter == iteration:
            action(trainer)
        run_step(trainer)

    patch.setattr(FDNetTrainer, "run_step", patched)


def contents(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "iteration", [1, 4, 7], ids=["before a checkpoint", "from mid-epoch", "from an SWA cycle's end"]
)
def test_killed_run_resumes_bit_for_bit(iteration, tiny_config, finished_run, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        before_step(patch, iteration, kill)
        training.train(tiny_config(tmp_path, "SOLVER.CHECKPOINT_PERIOD", "3"))
    training.train(tiny_config(tmp_path, resume=True), resume=True)
    assert_same_weights(tmp_path, finished_run.folder)
    lines = [json.loads(line) for line in (tmp_path / "metrics.json").read_text().splitlines()]
    assert [line["iteration"] for line in lines if "total_loss" in line] == list(range(8))


@pytest.mark.parametrize(("number", "iteration"), [(signal.SIGINT, 6), (signal.SIGTERM, 7)])
def test_a_signal_saves_a_checkpoint(number, iteration, tiny_config, finished_run, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Stopped, match="--resume"):
        before_step(patch, iteration, lambda _: os.kill(os.getpid(), number))
        training.train(tiny_config(tmp_path))
    assert read_weights(tmp_path / "checkpoint.pth")["trainer"]["iteration"] == iteration
    training.train(tiny_config(tmp_path, resume=True), resume=True)
    assert_same_weights(tmp_path, finished_run.folder)


def test_kill_while_scoring_resumes_to_a_finished_run(tiny_config, finished_run, tmp_path):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(training, "evaluate", kill)
        training.train(tiny_config(tmp_path))
    assert training.train(tiny_config(tmp_path, resume=True), resume=True).finished
    assert_same_weights(tmp_path, finished_run.folder)


def test_real_process_with_workers_holds_its_folder_and_survives_sigkill(
    tiny_config, finished_run, tmp_path
):
    folder, config = tmp_path / "run", tmp_path / "config.yaml"
    cfg = tiny_config(folder, "SOLVER.CHECKPOINT_PERIOD", "1", "DATALOADER.NUM_WORKERS", "1")
    config.write_text(cfg.dump())
    command = [sys.executable, ROOT / "train_net.py", "--config-file", config]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while not (folder / "checkpoint.pth").exists():
                assert process.poll() is None
                time.sleep(0.005)
            process.send_signal(signal.SIGSTOP)
            with pytest.raises(FDNetError, match="Another process is using"):
                training.train(cfg, resume=True)
        finally:
            process.kill()
    training.train(cfg, resume=True)
    assert_same_weights(folder, finished_run.folder)
    assert list(folder.glob(".partial*")) == []


def test_full_disk_leaves_the_last_checkpoint(tiny_config, tmp_path, monkeypatch):
    def half_write(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before_step(monkeypatch, 2, lambda _: monkeypatch.setattr(Path, "write_bytes", half_write))
    with pytest.raises(FDNetError, match=r"checkpoint\.pth: No space left"):
        training.train(tiny_config(tmp_path, "SOLVER.CHECKPOINT_PERIOD", "2"))
    assert read_weights(tmp_path / "checkpoint.pth")["trainer"]["iteration"] == 1
    assert list(tmp_path.glob(".partial*")) == []


def test_a_full_disk_that_the_metrics_meet_first_is_explained(tiny_config, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("detectron2.utils.events.JSONWriter.write", full)
    with pytest.raises(FDNetError, match=r"No space left.*--resume"):
        training.train(tiny_config(tmp_path))


def test_the_length_can_change_only_before_swa(tiny_config, tmp_path):
    def stop_at(iteration, epochs):
        with pytest.MonkeyPatch.context() as patch, pytest.raises(Stopped):
            before_step(patch, iteration, lambda _: os.kill(os.getpid(), signal.SIGTERM))
            training.train(tiny_config(tmp_path, resume=True, epochs=epochs), resume=True)

    stop_at(1, epochs=4)
    stop_at(7, epochs=5)
    with pytest.raises(FDNetError, match="cannot take a new length"):
        training.train(tiny_config(tmp_path, resume=True, epochs=9), resume=True)


def test_sigterm_to_the_workers_too_still_saves(tiny_config, tmp_path, monkeypatch):
    def signal_all(_):
        for pid in (os.getpid(), *(child.pid for child in multiprocessing.active_children())):
            os.kill(pid, signal.SIGTERM)
        time.sleep(0.2)

    before_step(monkeypatch, 2, signal_all)
    with pytest.raises(Stopped):
        training.train(tiny_config(tmp_path, "DATALOADER.NUM_WORKERS", "1"))


def test_nan_loss_leaves_the_last_checkpoint(tiny_config, tmp_path, monkeypatch):
    before_step(monkeypatch, 3, lambda t: t.network.head.score.bias.data.fill_(torch.nan))
    with pytest.raises(FDNetError, match=r"NaN or infinite at iteration 3.*BASE_LR"):
        training.train(tiny_config(tmp_path, "SOLVER.CHECKPOINT_PERIOD", "2"))
    stored = read_weights(tmp_path / "checkpoint.pth")
    assert all(value.isfinite().all() for value in stored["model"].values())


def test_finished_run_is_neither_changed_nor_overwritten(tiny_config, finished_run):
    folder = finished_run.folder
    before = contents(folder)
    assert training.train(tiny_config(folder, resume=True), resume=True).finished
    with pytest.raises(FDNetError, match="already holds a run"):
        training.train(tiny_config(folder))
    assert contents(folder) == before


def test_a_users_own_files_are_not_overwritten(tiny_config, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(FDNetError, match="would overwrite"):
        training.train(tiny_config(tmp_path, resume=True), resume=True)


def test_resume_keeps_a_drawn_seed_follows_moved_data_and_refuses_another_model(
    tiny_config, harbours, tmp_path
):
    folder = tmp_path / "run"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        before_step(patch, 0, kill)
        training.train(tiny_config(folder, "SEED", "-1"))
    seed = training.Run.open(folder).cfg.SEED
    with pytest.raises(FDNetError, match="NUM_CONVS 1, and cannot go on with 2"):
        training.train(tiny_config(folder, "MODEL.VFNET.NUM_CONVS", "2"), resume=True)
    moved = shutil.copytree(harbours, tmp_path / "moved")
    run = training.train(tiny_config(folder, "SEED", "-1", data=moved), resume=True)
    assert (run.cfg.SEED, run.data) == (seed, str(moved))
    assert seed >= 0

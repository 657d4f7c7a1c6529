"""Detectron2's DefaultTrainer, with epochs, SWA, any device, and a resume that changes nothing."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from detectron2.config import CfgNode
from detectron2.engine import DefaultTrainer, HookBase, SimpleTrainer, TrainerBase
from detectron2.engine.hooks import PeriodicWriter
from detectron2.utils import comm
from detectron2.utils.events import (
    CommonMetricPrinter,
    EventStorage,
    EventWriter,
    JSONWriter,
    TensorboardXWriter,
)
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from fdnet_d2.data.loader import TrainLoader
from fdnet_d2.data.mapper import FDNetMapper
from fdnet_d2.data.records import Record
from fdnet_d2.engine.datasets import evenly_thinned
from fdnet_d2.engine.evaluate import evaluate
from fdnet_d2.engine.hooks import PeriodicCheckpoint, PeriodicEvaluation
from fdnet_d2.engine.logs import drop_metrics_from, metric_names
from fdnet_d2.engine.networks import build_network
from fdnet_d2.engine.optimizer import build_optimizer, clip_gradients
from fdnet_d2.engine.run import CHECKPOINT, METRICS
from fdnet_d2.engine.schedule import Schedule
from fdnet_d2.engine.signals import handling_stop_signals
from fdnet_d2.engine.swa import SWAHook
from fdnet_d2.engine.weights import load_start, load_trained, read_weights, save_weights
from fdnet_d2.errors import FDNetError, Stopped
from fdnet_d2.modeling import FDNet
from fdnet_d2.modeling.precision import autocast, compute_dtype

logger = logging.getLogger(__name__)


class FDNetTrainer(DefaultTrainer):
    """Trains on `records`, scoring `validation` ({label: catalog name}) on the way.

    `cfg.SEED` must be set. All that is random follows from it and the iteration.
    """

    iter: int

    def __init__(
        self, cfg: CfgNode, records: Sequence[Record], validation: Mapping[str, str]
    ) -> None:
        # DefaultTrainer's own constructor needs CUDA for several processes and for autocast.
        TrainerBase.__init__(self)
        self.cfg, self.validation, self.folder = cfg, validation, Path(cfg.OUTPUT_DIR)
        self.device = torch.device(cfg.MODEL.DEVICE)
        self.schedule = Schedule(cfg.SOLVER, len(records))
        self.max_iter = self.schedule.iterations or -1
        self.position, self.seconds = 0.0, 0.0
        is_fp16 = compute_dtype(cfg.MODEL.PRECISION, self.device) == torch.float16
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=is_fp16)

        torch.manual_seed(cfg.SEED)
        self.network = self.build_model(cfg)
        self.trained = [value for value in self.network.parameters() if value.requires_grad]
        model = self.network
        if comm.get_world_size() > 1:
            model = DistributedDataParallel(model, broadcast_buffers=False)
        # DefaultTrainer keeps the model, the loader and the optimizer in this object.
        self._trainer = SimpleTrainer(model, [], self.build_optimizer(cfg, self.network))
        self.data_loader = TrainLoader(
            FDNetMapper(cfg, records),
            cfg.SOLVER.IMS_PER_BATCH,
            cfg.SEED,
            cfg.DATALOADER.NUM_WORKERS,
        )
        self.register_hooks(self.build_hooks())

    @classmethod
    def build_model(cls, cfg: CfgNode) -> nn.Module:
        return build_network(cfg)

    @classmethod
    def build_optimizer(cls, cfg: CfgNode, model: nn.Module) -> torch.optim.Optimizer:
        return build_optimizer(cfg.SOLVER, model)

    def build_hooks(self) -> list[HookBase]:
        swa, start, epoch = self.cfg.SOLVER.SWA, self.schedule.swa_start, self.schedule.epoch_steps
        hooks = [SWAHook(start, epoch, swa.EPOCHS, swa.LR_FACTOR, swa.END_FACTOR)]
        if self.cfg.TEST.EVAL_EPOCHS and self.validation:
            hooks.append(PeriodicEvaluation(self.cfg.TEST.EVAL_EPOCHS * epoch, self._validate))
        return hooks

    def build_writers(self) -> list[EventWriter]:
        drop_metrics_from(self.folder / METRICS, self.start_iter)
        return [
            CommonMetricPrinter(self.schedule.iterations),
            JSONWriter(str(self.folder / METRICS)),
            TensorboardXWriter(str(self.folder), purge_step=self.start_iter),
        ]

    @property
    def is_done(self) -> bool:
        return self.position >= self.schedule.end

    def resume_or_load(self, resume: bool = True) -> None:
        path = self.folder / CHECKPOINT
        resuming = comm.all_gather(resume and path.exists())
        if resuming[0] and not all(resuming):
            raise FDNetError(f"Not every machine sees {path}. Put OUTPUT_DIR on a shared disk.")
        if resuming[0]:
            stored = read_weights(path)
            load_trained(self.network, stored["model"], path)
            self.load_state_dict(stored["trainer"])
        elif self.cfg.MODEL.WEIGHTS:
            load_start(self.network, self.cfg.MODEL.WEIGHTS)

    def state_dict(self) -> dict[str, Any]:
        return TrainerBase.state_dict(self) | {
            "optimizer": self.optimizer.state_dict()["state"],
            "scaler": self.scaler.state_dict(),
            "seconds": self.seconds,
            "position": self.position,
            "lengths": self.schedule.lengths,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        TrainerBase.load_state_dict(self, state)
        # The rates come from the config, so that a run that diverged can go on with lower ones.
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.start_iter, self.seconds = self.iter + 1, state["seconds"]
        self.position = self.schedule.position(self.start_iter, self.seconds)
        was_in_swa = state["position"] > state["lengths"][0]
        is_in_swa = self.position > self.schedule.swa_start
        if state["lengths"] != self.schedule.lengths and (was_in_swa or is_in_swa):
            raise FDNetError(
                f"{self.folder} cannot take a new length, since it has reached SWA on its old "
                "schedule or would on the new one. Resume it as it was, then fine-tune with --from."
            )

    def save_checkpoint(self) -> None:
        if comm.is_main_process():
            save_weights(self.folder / CHECKPOINT, self.network, trainer=self.state_dict())

    def train(self) -> None:
        """Train to the end of the schedule. A signal saves a checkpoint and raises `Stopped`."""
        if comm.is_main_process():
            period = max(1, min(20, self.schedule.end // 20))
            writer = PeriodicWriter(self.build_writers(), period)
            self.register_hooks([writer, PeriodicCheckpoint(self.cfg.SOLVER.CHECKPOINT_PERIOD)])
        logger.info("Training from iteration %d", self.start_iter)
        self.iter = self.data_loader.start = self.start_iter
        self._signals: list[int] = []
        self._started = time.monotonic() - self.seconds
        self._batches = iter(self.data_loader)
        with (
            EventStorage(self.iter) as self.storage,
            handling_stop_signals(self._signals.append),
            self._capture(),
        ):
            self.before_train()
            try:
                self._take_steps()
            except FloatingPointError as error:
                raise FDNetError(
                    f"{error} at iteration {self.iter}. The last checkpoint in {self.folder}, if "
                    "there is one, is intact: add --resume and a lower SOLVER.BASE_LR."
                ) from error
            finally:
                del self._batches
                self.after_train()

    def _capture(self) -> AbstractContextManager[None]:
        # Only a single process is captured: with several, `model` is DDP's wrapper.
        if self.device.type == "cuda" and isinstance(self.model, FDNet):
            return self.model.captured(self.cfg.SOLVER.IMS_PER_BATCH, self.cfg.INPUT.TRAIN_SIZE)
        return nullcontext()

    def _take_steps(self) -> None:
        while not self.is_done:
            factor = self.schedule.lr_factor(self.iter, self.position)
            for group in self.optimizer.param_groups:
                group["lr"] = group["initial_lr"] * factor
            self.before_step()
            self.run_step()
            self.after_step()
            if self._must_stop:
                self.save_checkpoint()
                raise Stopped(
                    f"Stopped after iteration {self.iter}, with a checkpoint in {self.folder}. "
                    "Add --resume to go on."
                )
            self.iter = self.data_loader.start = self.iter + 1

    def run_step(self) -> None:
        started = time.perf_counter()
        batch = next(self._batches)
        data_time = time.perf_counter() - started
        self._seed_step()
        self.optimizer.zero_grad()
        with autocast(self.cfg.MODEL.PRECISION, self.device):
            losses = self.model(batch)
        self.scaler.scale(torch.stack([*losses.values()]).sum()).backward()
        means = self._agree(losses)
        if not math.isfinite(total := sum(means.values())):
            raise FloatingPointError("The loss became NaN or infinite")
        if self.cfg.SOLVER.CLIP_GRADIENTS.ENABLED:
            self.scaler.unscale_(self.optimizer)
            clip_gradients(self.cfg.SOLVER.CLIP_GRADIENTS, self.trained)
        self.scaler.step(self.optimizer)
        self.scaler.update()

        self.position = self.schedule.position(self.iter + 1, self.seconds)
        step_time = time.perf_counter() - started
        self.storage.put_scalars(total_loss=total, data_time=data_time, time=step_time, **means)
        lr = self.optimizer.param_groups[-1]["lr"] / self.optimizer.param_groups[-1]["initial_lr"]
        self.storage.put_scalar("lr", lr * self.cfg.SOLVER.BASE_LR, smoothing_hint=False)

    def _seed_step(self) -> None:
        """For models that draw random numbers, such as Faster R-CNN."""
        entropy = [self.cfg.SEED, 2, self.iter, comm.get_rank()]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _agree(self, losses: dict[str, Tensor]) -> dict[str, float]:
        """The mean losses. All processes also settle on one clock, and on whether to stop."""
        values = torch.stack([loss.detach().float() for loss in losses.values()])
        own = values.new_tensor([time.monotonic() - self._started, len(self._signals)])
        shared = torch.cat([values, own]) / comm.get_world_size()
        if comm.get_world_size() > 1:
            dist.all_reduce(shared)
        *means, self.seconds, signals = shared.tolist()
        self._must_stop = signals > 0
        return dict(zip(losses, means, strict=True))

    def _validate(self) -> None:
        most = self.cfg.TEST.EVAL_IMAGES
        thinned = {label: evenly_thinned(name, most) for label, name in self.validation.items()}
        for figures in evaluate(self.cfg, self.network, thinned, None).values():
            self.storage.put_scalars(**metric_names(figures), smoothing_hint=False)

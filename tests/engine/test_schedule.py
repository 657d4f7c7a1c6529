import math

import pytest
import torch
from detectron2.engine import SimpleTrainer
from detectron2.engine.hooks import CallbackHook, LRScheduler
from torch import nn
from torch.testing import assert_close

from fdnet_d2.engine.configs import load_config
from fdnet_d2.engine.networks import build_network
from fdnet_d2.engine.optimizer import build_optimizer
from fdnet_d2.engine.presets import folder_config
from fdnet_d2.engine.schedule import Schedule
from fdnet_d2.engine.swa import SWAHook
from tests.engine.tiny import TINY


def test_papers_schedule_on_dior():
    schedule = Schedule(load_config("fdnet_dior.yaml").SOLVER, 2161)
    assert (schedule.epoch_steps, schedule.swa_start, schedule.iterations) == (
        541,
        541 * 24,
        541 * 36,
    )
    steps = [0, 250, 500, 541 * 16 - 1, 541 * 16, 541 * 22]
    factors = [schedule.lr_factor(step, schedule.position(step, 0)) for step in steps]
    assert factors == pytest.approx([0.1, 0.55, 1, 1, 0.1, 0.01])


def test_minutes_fit_the_whole_schedule():
    schedule = Schedule(load_config("fdnet_dior.yaml", ["SOLVER.MINUTES", "3"]).SOLVER, 2161)
    positions = [schedule.position(7, seconds) for seconds in (0, 120, 180, 999)]
    assert positions == pytest.approx([0, schedule.swa_start, schedule.end, schedule.end])


@pytest.mark.parametrize("preset", ["small", "paper"])
@pytest.mark.parametrize("epochs", [1, 2, 3, 36, 100])
def test_epochs_count_swa(preset, epochs, tmp_path):
    solver = folder_config(tmp_path, tmp_path, preset=preset, epochs=epochs).SOLVER
    assert epochs == solver.EPOCHS + solver.SWA.EPOCHS
    assert (solver.SWA.EPOCHS > 0) == (epochs > 1)
    assert max(solver.DECAY_EPOCHS) < solver.EPOCHS


def test_paper_gives_biases_twice_the_rate_and_no_decay():
    cfg = load_config("fdnet_dior.yaml", TINY)
    model = build_network(cfg)
    groups = build_optimizer(cfg.SOLVER, model).param_groups
    settings = {p: (g["lr"], g["weight_decay"]) for g in groups for p in g["params"]}
    assert settings[model.head.score.bias] == (0.005, 0)
    assert settings[model.head.score.weight] == settings[model.head.first_scales] == (0.0025, 1e-4)


@pytest.mark.parametrize("name", ["sgd", "adamw"])
def test_optimizer_steps_as_the_plain_one_does(name):
    solver = load_config("fdnet_dior.yaml", ["SOLVER.OPTIMIZER", name]).SOLVER
    ours = nn.Conv2d(4, 5, 3, bias=False).to(memory_format=torch.channels_last)
    weight = nn.Parameter(ours.weight.detach().contiguous())
    plain = {"sgd": torch.optim.SGD, "adamw": torch.optim.AdamW}[name]
    options = {"momentum": 0.9} if name == "sgd" else {}
    optimizers = (
        build_optimizer(solver, ours),
        plain([weight], 0.0025, weight_decay=1e-4, **options),
    )
    for image in torch.randn(3, 1, 4, 6, 6):
        for kernel, optimizer in zip((ours.weight, weight), optimizers, strict=True):
            optimizer.zero_grad()
            nn.functional.conv2d(image, kernel).square().sum().backward()
            optimizer.step()
    assert_close(ours.weight, weight)


class WithLiveNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(3, 2), nn.BatchNorm1d(2)

    def forward(self, batch):
        return {"loss": (self.norm(self.linear(batch)) - batch[:, :2]).square().mean()}


def test_swa_cycles_the_rate_averages_cycle_ends_and_renews_live_norms():
    model, batch = WithLiveNorm(), torch.randn(8, 3)
    optimizer = torch.optim.SGD(model.parameters(), 0.5)
    trainer, rates, weights = SimpleTrainer(model, [batch] * 20, optimizer), [], []

    def record(_):
        rates.append(optimizer.param_groups[0]["lr"])
        weights.append(model.linear.weight.detach().clone())

    scheduler = torch.optim.lr_scheduler.ConstantLR(optimizer, 0.1, total_iters=99)
    hooks = [CallbackHook(after_step=record), LRScheduler(optimizer, scheduler), SWAHook(2, 2, 3)]
    trainer.register_hooks(hooks)
    trainer.train(0, 8)
    assert rates == pytest.approx([0.05] * 2 + [0.5, 0.5 * 0.505] * 3)
    assert_close(model.linear.weight, torch.stack(weights[3::2]).mean(0))
    assert_close(model.norm.running_mean, model.linear(batch).mean(0))


def test_a_first_step_that_overflows_leaves_no_trace_in_the_momentum():
    model = torch.nn.Conv2d(2, 4, 3).to(memory_format=torch.channels_last)
    optimizer = build_optimizer(load_config("fdnet_dior.yaml").SOLVER, model)
    scaler, start = torch.amp.GradScaler("cpu"), model.weight.detach().clone()
    for size in (math.inf, 1):
        optimizer.zero_grad()
        scaler.scale(model.weight.sum() * size).backward()
        scaler.step(optimizer)
        scaler.update()
    torch.testing.assert_close(model.weight, start - 0.0025 * (1 + 0.0001 * start))

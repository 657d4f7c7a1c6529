"""What the CPU kernels promise beyond being right: threads, repeatability and caching."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch
import torch.distributed as dist

from fdnet_d2.ops import DCNv2, backends, deform_conv2d
from tests.ops.cases import Case, assert_matches_torchvision, results

pytest.importorskip("numba")
# Several blocks of points, passes over the taps, and panels of channels.
LARGE = Case(batch=1, channels=128, out_channels=128, size=(15, 21))


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    yield
    torch.set_num_threads(before)


def run(case=LARGE):
    return results(deform_conv2d, case.tensors(), **case.geometry)


def identical(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


def test_numba_is_the_default():
    assert "fdnet" in deform_conv2d(**LARGE.tensors(), **LARGE.geometry).grad_fn.name()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("count", "batch"), [(1, 1), (2, 1), (3, 1), (3, 3), (8, 2)])
def test_every_way_to_share_the_work(dtype, count, batch):
    case = Case(batch=batch, channels=192, out_channels=64, size=(13, 17 + 14 * (batch == 1)))
    with threads(count):
        assert_matches_torchvision(case, case.tensors(dtype))


def test_results_repeat_bit_for_bit():
    with threads(3):
        first = run()
        assert all(identical(first, run()) for _ in range(10))


def test_one_thread_means_one_thread():
    tensors = Case(channels=256, out_channels=256, size=(50, 50)).tensors()
    with threads(1):
        results(deform_conv2d, tensors, padding=1)
        time.sleep(0.3)  # Idle OpenMP threads stop spinning.
        all_threads, this_thread = time.process_time(), time.thread_time()
        results(deform_conv2d, tensors, padding=1)
        assert time.thread_time() - this_thread > 0.9 * (time.process_time() - all_threads)


def test_calls_from_several_python_threads():
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: run(), range(12))
    assert all(identical(first, other) for other in others)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_forked_data_loader_workers():
    expected = run()["output"]
    loader = torch.utils.data.DataLoader(
        [0],
        num_workers=1,
        collate_fn=lambda _: run()["output"],
        multiprocessing_context="fork",
        timeout=300,
    )
    assert torch.equal(next(iter(loader)), expected)


def test_distributed_data_parallel():
    layer, input = DCNv2(8, 8, 3, padding=1), torch.randn(2, 8, 5, 5)
    expected = torch.autograd.grad(layer(input).sum(), list(layer.parameters()))
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    try:
        wrapped = torch.nn.parallel.DistributedDataParallel(layer)
        for _ in range(2):
            wrapped.zero_grad()
            wrapped(input).sum().backward()
    finally:
        dist.destroy_process_group()
    torch.testing.assert_close([parameter.grad for parameter in layer.parameters()], expected)


def test_torchs_own_checks_of_a_custom_operator():
    tensors = Case().tensors()
    ordered = [tensors[name] for name in ("input", "offset", "mask", "weight", "bias")]
    arguments = ("numba", *ordered, [1, 1], [1, 1], [1, 1])
    report = torch.library.opcheck(torch.ops.fdnet.deform_conv2d.default, arguments)
    assert set(report.values()) == {"SUCCESS"}


def test_without_numba_the_portable_path_runs(monkeypatch):
    monkeypatch.setattr(backends, "INSTALLED", ["portable"])
    assert "fdnet" not in deform_conv2d(**Case().tensors(), padding=1).grad_fn.name()


def python(code, **environment):
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)


def test_a_second_start_compiles_nothing():
    run()
    python("""
from numba.core import event
from tests.ops.test_cpu import run
with event.install_recorder("numba:run_pass") as passes:
    run()
assert not passes.buffer
""")


def test_kernels_for_narrower_processors(tmp_path):
    vectors = pytest.importorskip("fdnet_d2.ops.cpu.vectors")
    if "+avx512f" not in vectors.FEATURES:
        pytest.skip("the other tests already run on narrow vectors here")
    code = """
import torch
from fdnet_d2.ops.cpu.vectors import LANES
from tests.ops.cases import Case, assert_matches_torchvision
assert LANES == 16
case = Case(channels=35, out_channels=48, size=(9, 13))
for dtype in (torch.float32, torch.bfloat16):
    assert_matches_torchvision(case, case.tensors(dtype))
"""
    target = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
    python(code, NUMBA_CACHE_DIR=str(tmp_path), **target)


def test_kernels_work_after_their_first_import_came_during_a_trace():
    code = """
import torch
from fdnet_d2.ops import DeformConv2d
layer, given = DeformConv2d(1, 1, 1, bias=False), (torch.ones(1, 1, 4, 4), torch.zeros(1, 2, 4, 4))
torch.export.export(layer, given)
assert torch.allclose(layer(*given), layer.weight)
"""
    subprocess.run([sys.executable, "-c", code], check=True)

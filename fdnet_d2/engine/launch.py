"""Run a function in one process, or in several: NCCL on GPUs, gloo on CPUs."""

import os
import signal
import socket
import warnings
from collections.abc import Callable
from datetime import timedelta
from multiprocessing.queues import SimpleQueue

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from detectron2.utils import comm

from fdnet_d2.engine.signals import handling_stop_signals
from fdnet_d2.errors import FDNetError, Stopped

# The other processes wait while the first evaluates or writes the report.
TIMEOUT = timedelta(hours=2)


def check_gpus(wanted: int) -> None:
    if wanted > (found := torch.cuda.device_count()):
        raise FDNetError(
            f"{wanted} CUDA GPU(s) were asked for, but PyTorch finds {found}. Ask for fewer, or "
            "add `MODEL.DEVICE cpu` to run on the processor."
        )


def launch(
    job: Callable[[], object],
    device: str,
    processes: int = 1,
    machines: int = 1,
    machine_rank: int = 0,
    url: str = "auto",
) -> None:
    """`processes` counts those on this machine."""
    on_gpu = torch.device(device).type == "cuda"
    if on_gpu:
        check_gpus(max(processes, (torch.device(device).index or 0) + 1))
    if processes * machines == 1:
        job()
        return
    if on_gpu and torch.device(device).index is not None:
        raise FDNetError(
            f"Several processes cannot share {device}. Set MODEL.DEVICE cuda, and choose the GPUs "
            "with CUDA_VISIBLE_DEVICES."
        )
    if url == "auto":
        if machines > 1:
            raise FDNetError("Several machines need --dist-url tcp://FIRST_MACHINE:PORT.")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            url = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    errors = mp.get_context("spawn").SimpleQueue()
    threads = max(torch.get_num_threads() // processes, 1)
    arguments = (job, on_gpu, processes, machines, machine_rank, url, threads, errors)
    group = mp.spawn(_worker, arguments, processes, join=False)

    def pass_on(_signal: int) -> None:
        for process in group.processes:
            if process.is_alive():
                os.kill(process.pid, signal.SIGTERM)

    with handling_stop_signals(pass_on):
        try:
            while not group.join():
                pass
        except (mp.ProcessExitedException, mp.ProcessRaisedException):
            if errors.empty():
                raise
    if not errors.empty():
        raise errors.get()


def _worker(
    local_rank: int,
    job: Callable[[], object],
    on_gpu: bool,
    processes: int,
    machines: int,
    machine_rank: int,
    url: str,
    threads: int,
    errors: "SimpleQueue[FDNetError]",
) -> None:
    torch.set_num_threads(threads)
    # Detectron2 0.6 gathers objects through a call that torch warns of.
    warnings.filterwarnings("ignore", "TypedStorage is deprecated")
    if on_gpu:
        torch.cuda.set_device(local_rank)
    dist.init_process_group(
        "nccl" if on_gpu else "gloo",
        url,
        TIMEOUT,
        world_size=processes * machines,
        rank=machine_rank * processes + local_rank,
    )
    # Detectron2 0.6 has no public way to name a machine's own group.
    comm._LOCAL_PROCESS_GROUP, _ = dist.new_subgroups(processes)
    try:
        job()
    except FDNetError as error:
        errors.put(error)
        # All stop together on a signal. After any other error the rest must be ended.
        if not isinstance(error, Stopped):
            raise SystemExit(1) from error
    comm.synchronize()
    dist.destroy_process_group()

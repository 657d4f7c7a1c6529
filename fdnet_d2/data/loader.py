"""Training batches that depend on the seed and the step alone, so a run can resume anywhere."""

import itertools
import os
import signal
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
import torch
from detectron2.utils import comm
from torch.utils.data import DataLoader, Dataset

from fdnet_d2.data.mapper import FDNetMapper
from fdnet_d2.data.records import Record
from fdnet_d2.data.sample import Floats, Sample
from fdnet_d2.errors import FDNetError

GRACE_SECONDS = 60
# A batch on its way from a worker: the images in one block of shared memory, and their labels.
# Each tensor costs a file descriptor and a round trip, so there is only one.
Parcel = tuple[torch.Tensor, list[Sample]]


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, count: int) -> Floats:
    """Evenly spaced fractions, shuffled: under equal weights each record comes once an epoch."""
    rng = np.random.default_rng([seed, 0, epoch])
    return (rng.permutation(count) + rng.uniform(0.001, 0.999)) / count


class TrainLoader(Dataset[Parcel | FDNetError]):
    """This process's share of each batch, from step `start` on, without end."""

    def __init__(self, mapper: FDNetMapper, batch_size: int, seed: int, workers: int = 0) -> None:
        processes = comm.get_world_size()
        if batch_size < 1 or batch_size % processes:
            raise FDNetError(
                f"SOLVER.IMS_PER_BATCH is {batch_size}, which {processes} process(es) cannot "
                f"share. Make it a multiple of {processes}."
            )
        self.mapper, self.batch_size, self.seed = mapper, batch_size, seed
        self.workers = min(workers, os.cpu_count() or 1)
        self.slots = range(comm.get_rank(), batch_size, processes)
        self.start = 0

    def sample(self, number: int) -> Sample:
        count = len(self.mapper.records)
        epoch, place = divmod(number, count)
        (record,) = self.mapper.records_at(_epoch_order(self.seed, epoch, count)[place : place + 1])
        return self.mapper.draw(record, np.random.default_rng([self.seed, 1, number]))

    def __getitem__(self, step: int) -> Parcel | FDNetError:
        try:
            samples = [self.sample(step * self.batch_size + slot) for slot in self.slots]
        except FDNetError as error:
            # Raised in a worker, its message would be buried in a traceback.
            return FDNetError(str(error))
        images = torch.from_numpy(np.stack([sample.image for sample in samples]))
        return images, [replace(sample, image=sample.image[:0]) for sample in samples]

    def __iter__(self) -> Iterator[list[Record]]:
        # OpenCV's threads gain nothing on small crops, and fight torch's for the cores.
        cv2.setNumThreads(0)
        for parcel in DataLoader(
            self,
            batch_size=None,
            sampler=itertools.count(self.start),
            num_workers=self.workers,
            collate_fn=_unchanged,
            worker_init_fn=_outlast_stop_signals,
            generator=torch.Generator(),
        ):
            if isinstance(parcel, FDNetError):
                raise parcel
            yield [
                self.mapper.as_input(replace(labels, image=image.numpy()))
                for image, labels in zip(*parcel, strict=True)
            ]


def _unchanged(batch: object) -> object:
    return batch


def _outlast_stop_signals(_worker: int) -> None:
    """The trainer needs its workers until it has saved."""
    os.setpgrp()  # Ctrl-C goes to the terminal's group
    # Slurm and systemd signal every process of a job. The alarm then ends this one.
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(GRACE_SECONDS))

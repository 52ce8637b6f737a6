"""Guard bands between the parts of a job's scratch. It is one allocation, so no sanitizer would see
a kernel stray from one part into the next."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from workbench.operations.job import Job
from workbench.runtime import DeviceError

_BAND_BYTES, _BYTE = 1024, 0xC7


@contextmanager
def banded_scratch():
    """The jobs that are loaded meanwhile have bands, and raise DeviceError if one is written."""
    reserve, load = Job._reserve, Job.load

    def reserve_with_band(job, nbytes):
        offset = reserve(job, nbytes + _BAND_BYTES)
        job.bands.append(offset + nbytes)
        return offset

    def load_with_bands(job, backend):
        def enqueue(queue, scratch, *arrays):
            watched = _WatchedQueue(queue, [scratch + band for band in job.bands])
            type(job).enqueue(job, watched, scratch, *arrays)

        job.bands, job.enqueue = [], enqueue
        return load(job, backend)

    with mock.patch.multiple(
        Job,
        load=load_with_bands,
        _reserve=reserve_with_band,
        _reuse=lambda job, offset, nbytes: job._reserve(nbytes),  # It would cover bands.
    ):
        yield


class _WatchedQueue:
    def __init__(self, queue, bands):
        self._queue, self._bands = queue, bands

    def __getattr__(self, name):
        return getattr(self._queue, name)

    def launch(self, kernel, *shape, **arguments):
        bands = [] if kernel.name == "clear_scratch" else self._bands
        for band in bands:
            self.fill(band, _BYTE, _BAND_BYTES)
        self._queue.launch(kernel, *shape, **arguments)
        for part, band in enumerate(bands):
            if (self.to_host(band, _BAND_BYTES, np.uint8) != _BYTE).any():
                raise DeviceError(f"{kernel.name} wrote past part {part} of its job's scratch")

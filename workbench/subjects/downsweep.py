"""A whole sort of keys, in passes of an upsweep, a scan and the downsweep under test."""

from workbench.hardware import GpuModel
from workbench.policies import DownsweepPolicy
from workbench.runtime.job import ceil_div
from workbench.subjects.base import Build
from workbench.subjects.block_rank import require_counters_fit
from workbench.subjects.sort import Sorting
from workbench.subjects.workload import Workload


class Downsweep(Sorting[DownsweepPolicy]):
    name = "downsweep"
    default = DownsweepPolicy()

    def build(self, policy: DownsweepPolicy, workload: Workload, gpu: GpuModel) -> Build:
        require_counters_fit(policy, gpu)
        return super().build(policy, workload, gpu)

    def bytes_moved(self, policy: DownsweepPolicy, workload: Workload) -> int:
        """Each pass reads the keys twice and writes them once."""
        return 3 * workload.nbytes * ceil_div(8 * workload.dtype.itemsize, policy.radix_bits)

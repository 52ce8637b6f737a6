"""CUB's counterpart of a configuration, as a primitive that is measured like any other."""

from typing import Any, cast

import numpy as np

from workbench.cub.device import CubPeer, scan_program, sort_program
from workbench.cub.headers import with_cub
from workbench.cub.policies import cub_departure, cub_lacks, cub_struct, policy_kind
from workbench.hardware import GpuModel, gpu_model
from workbench.policies import Policy, PolicyError, ScanPolicy
from workbench.runtime import Backend, Program, Queue, Resources, nvcc
from workbench.subjects import Build, Input, Primitive, Trial, Workload
from workbench.subjects.guards import Guards
from workbench.subjects.jobs import JobPrimitive
from workbench.subjects.tiles import TilePrimitive
from workbench.subjects.verification import fetch, poison

# For each policy: the switch in cuda_src/peers/tuned_device.cu, CUB's header, and its main kernel.
_TUNED = {
    "DownsweepPolicy": ("WB_DOWNSWEEP", "device_radix_sort", "DeviceRadixSortDownsweepKernel"),
    "SortPolicy": ("WB_ONESWEEP", "device_radix_sort", "DeviceRadixSortOnesweepKernel"),
    "ScanPolicy": ("WB_SCAN", "device_scan", "DeviceScanKernel"),
}


def counterpart(primitive: Primitive[Any], policy: Policy) -> tuple[Primitive[Any], str]:
    """The peer, and how it departs from the policy. Raises PolicyError where there is none."""
    lacking = cub_lacks(policy)
    if isinstance(primitive, TilePrimitive):
        if lacking:
            raise PolicyError(lacking)
        return primitive.rewritten(_with_cubs_collectives), cub_departure(policy)
    if not isinstance(primitive, JobPrimitive):
        raise PolicyError(f"{primitive.name} has no counterpart in CUB")
    if lacking:
        return _DevicePeer(primitive, tuned=False), f"{lacking}, so it ran as shipped"
    return _DevicePeer(primitive, tuned=True), cub_departure(policy)


def _with_cubs_collectives(program: Program) -> Program:
    return with_cub(Program(f"#include <peers/collectives.cuh>\n{program.source}"))


class _DevicePeer(Primitive[Policy]):
    """CUB's own dispatch: under our policy if `tuned`, and else under its own for the GPU."""

    def __init__(self, ours: JobPrimitive[Any], *, tuned: bool) -> None:
        self.name, self._ours, self._tuned = ours.name, ours, tuned

    def build(self, policy: Policy, workload: Workload, gpu: GpuModel) -> Build:
        if workload.dtype.name not in self._ours.dtypes:
            raise PolicyError(f"CUB is not measured on {workload.dtype}")
        switch, header, kernel = _TUNED[policy_kind(policy)]
        if not self._tuned:
            stock = scan_program if isinstance(policy, ScanPolicy) else sort_program
            return Build(with_cub(stock(workload.dtype)), kernel, policy.block_threads)
        tuned = cub_struct(policy, "Tuned")
        program = Program.from_source(
            f"{tuned}\n#define {switch}\n#include <peers/tuned_device.cu>",
            f"cub/device/{header}.cuh",
            Item=workload.dtype,
            Offset=np.dtype(np.uint32 if workload.size < 2**31 else np.uint64),
        )
        return Build(with_cub(program), kernel, policy.block_threads)

    def compile(self, backend: Backend, build: Build) -> None:
        arch = cast(Any, backend).arch
        CubPeer(build.program, arch)
        self.resources(build, gpu_model(arch))

    def resources(self, build: Build, gpu: GpuModel) -> Resources | None:
        """As shipped, CUB has a kernel for each width of the count, so no one figure is true."""
        if not self._tuned:
            return None
        kernels = nvcc.compile_offline(build.program, gpu.arch).resources
        return next(each for name, each in kernels.items() if build.kernel in name)

    def trial(self, queue: Queue, policy: Policy, source: Input) -> Trial:
        workload, gpu = source.workload, gpu_model(cast(Any, queue.backend).arch)
        build = self.build(policy, workload, gpu)
        guards = Guards(queue)
        target = guards.allocate("the output", workload.nbytes)
        peer = CubPeer(build.program, gpu.arch)
        runs = peer.launchers(cast(Any, queue), workload.size, source.address, target)
        runs = runs[:1] if self._tuned else runs

        expected, early = self._ours.expected(source), 0
        if workload.dtype.kind == "f" and not isinstance(policy, ScanPolicy):
            # CUB sorts negative NaNs first.
            early = int(np.count_nonzero(np.isnan(source.host) & np.signbit(source.host)))

        def check() -> None:
            guards.check()
            self._ours.check(np.roll(fetch(queue, target, expected), -early), policy, source)

        def verify() -> None:
            for run in runs:
                guards.arm()
                poison(queue, target, np.roll(expected, early))
                run()
                check()

        moved = self._ours.bytes_moved(policy, workload)
        return Trial(
            runs[0],
            verify,
            check,
            workload.size,
            moved,
            self.resources(build, gpu),
            other_runs=runs[1:],
            passes=moved / (2 * workload.nbytes),
        )

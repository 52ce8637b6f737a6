"""What is worked out with no GPU must be what the driver says on one."""

import itertools
from pathlib import Path

import pytest

from workbench.hardware import gpu_model, occupancy
from workbench.runtime import Program, open_cuda
from workbench.runtime.nvcc import compile_offline

KERNELS = Program("#include <hungry_kernels.cuh>\n", (Path(__file__).parent,))


def test_the_kernels_take_a_spread_of_resources():
    resources = compile_offline(KERNELS, "sm_90").resources
    assert resources["few_registers"].registers < 32 < resources["some_registers"].registers
    assert resources["more_registers"].registers < 128 < resources["most_registers"].registers
    assert resources["local_memory"].local_bytes == 400
    assert [name for name, each in resources.items() if each.spill_bytes] == ["spills"]
    assert resources["spills"].spill_bytes >= 4 * (100 - 64)
    assert resources["static_shared"].shared_bytes == 12_000
    assert resources["both_shared"].shared_bytes == 10_256


@pytest.mark.gpu
def test_offline_resources_are_those_of_the_loaded_kernels():
    gpu = open_cuda()
    offline = compile_offline(KERNELS, gpu.model.arch).resources
    assert len(offline) == 8
    assert {name: gpu.kernel(KERNELS, name).resources for name in offline} == offline


@pytest.mark.gpu
def test_the_model_has_the_devices_limits():
    from pycuda.driver import device_attribute

    gpu = open_cuda()
    model = gpu_model(gpu.device.compute_capability())
    assert (model.arch, model.max_shared_bytes) == (gpu.model.arch, gpu.model.max_shared_bytes)
    for name, ours in {
        "MAX_THREADS_PER_MULTIPROCESSOR": model.warps_per_sm * 32,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": model.shared_bytes_per_sm,
        "MAX_REGISTERS_PER_MULTIPROCESSOR": model.registers_per_sm,
    }.items():
        assert gpu.device.get_attribute(getattr(device_attribute, name)) == ours, name


@pytest.mark.gpu
def test_occupancy_agrees_with_the_driver(rng):
    from workbench.runtime.driver import checked, cu

    gpu = open_cuda()
    compiled = compile_offline(KERNELS, gpu.model.arch)
    attribute = cu.CUfunction_attribute
    block_sizes = [*range(32, 1025, 32), 1, 45, 1000]
    with gpu.activated():
        module = checked(cu.cuModuleLoad(bytes(compiled.cubin_of())))
        for name, resources in compiled.resources.items():
            function = checked(cu.cuModuleGetFunction(module, name.encode()))
            static = checked(
                cu.cuFuncGetAttribute(attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
            )
            most = gpu.model.max_shared_bytes - static
            limit = attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            checked(cu.cuFuncSetAttribute(function, limit, most))
            amounts = [0, most, *(most // rng.uniform(1, 32, 20)).astype(int).tolist()]
            for threads, dynamic in itertools.product(block_sizes, amounts):
                ours = occupancy(
                    threads=threads,
                    registers=resources.registers,
                    shared_bytes=static + dynamic,
                    gpu=gpu.model.arch,
                )
                drivers = cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(function, threads, dynamic)
                assert ours.blocks_per_sm == checked(drivers), (name, threads, dynamic)
        checked(cu.cuModuleUnload(module))

"""Missing compilers, an old driver, and forked processes."""

import pytest
from fault_support import output_of

from workbench.runtime import BackendUnavailableError, CompileError, Program, toolchain
from workbench.runtime.nvcc import compile_offline

# Enough of PyCUDA and the driver to open the `cuda` back end without a GPU.
MOCK_DRIVER = """
from unittest.mock import MagicMock
pycuda, bindings = MagicMock(), MagicMock()
pycuda.driver.Error = type("Error", (Exception,), {})
pycuda.driver.get_driver_version.return_value = 99_000
pycuda.driver.Device().compute_capability.return_value = 9, 0
pycuda.driver.Device().get_attribute.return_value = 64
bindings.driver.cuCtxGetId.return_value = 0, 1
for call in "cuMemPoolCreate", "cuCtxGetCurrent", "cuDeviceTotalMem":
    getattr(bindings.driver, call).return_value = 0, 0
for call in "cuMemPoolSetAttribute", "cuCtxSetCurrent", "cuCtxPushCurrent":
    getattr(bindings.driver, call).return_value = (0,)
sys.modules |= {"pycuda": pycuda, "pycuda.driver": pycuda.driver}
sys.modules["cuda.bindings"] = bindings
"""
SORT = """
import workbench as wb
try:
    print(wb.sort(np.int32([2, 1]), backend={!r}))
except RuntimeError as error:
    print(type(error).__name__, error)
"""
IN_A_FORKED_CHILD = """
import multiprocessing
def in_child(function):
    child = multiprocessing.get_context("fork").Process(target=function)
    child.start()
    child.join(60)
    child.kill()
"""


def test_no_host_compiler():
    assert output_of(SORT.format("emulator"), CXX="g+++") == (
        "BackendUnavailableError the C++ compiler 'g+++' was not found: "
        "install g++, or name another in CXX, as one program with no options"
    )


def test_no_nvcc_leaves_numpy_and_a_warning():
    hidden = "import cuda.pathfinder as p; p.find_nvidia_binary_utility = lambda name: None"
    printed = output_of(hidden + MOCK_DRIVER + SORT.format(None), PATH="", CUDA_HOME="/none")
    assert "nvcc was not found: install the CUDA toolkit" in printed
    assert printed.endswith("[1 2]")


def test_an_nvcc_without_its_host_compiler(tmp_path):
    script = "from workbench.runtime.nvcc import compile_offline; compile_offline(ANSWER, 'sm_90')"
    printed = output_of(script, NVCC_CCBIN="g+++", WORKBENCH_CACHE_DIR=tmp_path)
    assert "BackendUnavailableError: nvcc needs a C++ compiler (g+++" in printed
    assert printed.endswith("install g++, or name another in NVCC_CCBIN")


def test_a_driver_must_be_of_the_toolkits_major_release_or_later(monkeypatch):
    monkeypatch.setattr(toolchain, "version", lambda nvcc: "tools, release 12.8, V12.8.93")
    toolchain.require_driver(12_020)
    toolchain.require_driver(13_000)
    with pytest.raises(BackendUnavailableError, match=r"supports CUDA 11\.8, .* of CUDA 12\.8"):
        toolchain.require_driver(11_080)


def test_an_old_driver_leaves_numpy_unless_cuda_is_asked_for():
    old = MOCK_DRIVER + "pycuda.driver.get_driver_version.return_value = 10_020"
    warning, *_, result, refusal = output_of(
        old + SORT.format(None) + SORT.format("cuda")
    ).splitlines()
    for message in warning, refusal:
        assert "the driver is too old" in message
        assert "Update the driver" in message
    assert result == "[1 2]"


def test_threads_that_need_one_program_load_it_once():
    script = """
import time
from concurrent.futures import ThreadPoolExecutor
bindings.driver.cuModuleLoadData.side_effect = lambda _: (0, time.sleep(0.1))
list(ThreadPoolExecutor(4).map(open_backend("cuda").load, [ANSWER] * 4))
print(bindings.driver.cuModuleLoadData.call_count)
"""
    assert output_of(MOCK_DRIVER + script) == "1"


def test_a_forked_child_does_not_call_its_parents_driver():
    script = """
gpu = open_backend("cuda")
def use():
    import workbench as wb
    calls = len(pycuda.mock_calls + bindings.mock_calls)
    wb.release_memory()
    for call in gpu.queue, lambda: gpu.kernel(ANSWER, "answer"):
        try:
            call()
        except RuntimeError as error:
            print(error)
    print(len(pycuda.mock_calls + bindings.mock_calls) - calls)
in_child(use)
print(type(gpu.queue()).__name__)
"""
    *messages, calls, parents = output_of(MOCK_DRIVER + IN_A_FORKED_CHILD + script).splitlines()
    assert ['get_context("spawn")' in message for message in messages] == [True, True]
    assert (calls, parents) == ("0", "CudaQueue")


@pytest.mark.gpu
def test_the_gpu_works_in_a_child_forked_before_its_first_use_and_in_the_parent_after():
    script = """
def use():
    try:
        print(answer("cuda"), flush=True)
    except RuntimeError as error:
        print(error, flush=True)
in_child(use); use(); in_child(use); use()
"""
    early, parent, late, again = output_of(
        IN_A_FORKED_CHILD + script, PYTHONWARNINGS="ignore"
    ).splitlines()
    assert early == parent == again == "42"
    assert 'get_context("spawn")' in late


@pytest.mark.gpu
def test_a_fork_after_another_library_used_cuda_is_named():
    script = "import pycuda.driver; pycuda.driver.init(); in_child(lambda: answer('cuda'))"
    assert 'get_context("spawn")' in output_of(IN_A_FORKED_CHILD + script)


def test_the_emulator_works_in_a_child_forked_during_another_threads_launch():
    script = """
import threading, time
from workbench.runtime.emulator import one_launch_at_a_time
launching = threading.Event()
def launch():
    with one_launch_at_a_time:
        launching.set()
        time.sleep(0.3)
threading.Thread(target=launch).start()
launching.wait()
in_child(lambda: print(answer("emulator")))
"""
    assert output_of(IN_A_FORKED_CHILD + script, PYTHONWARNINGS="ignore") == "42"


def test_a_toolkit_that_is_not_on_the_path_is_found(tmp_path):
    (tmp_path / "bin").mkdir()
    (nvcc := tmp_path / "bin/nvcc").touch(0o755)
    script = "from workbench.runtime import toolchain; print(toolchain.nvcc())"
    assert output_of(script, PATH="", CUDA_HOME=str(tmp_path)) == str(nvcc)


@pytest.mark.parametrize("name", ["it's", "a,b", 'a"b', "`touch ran`", r"\$(touch ran)"])
def test_a_folder_that_nvcc_would_misread_is_refused_by_name(name, tmp_path, monkeypatch):
    with pytest.raises(CompileError, match="rename or move that folder"):
        compile_offline(Program("", (tmp_path / name,)), "sm_90")
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path / name))
    with pytest.raises(CompileError, match="rename or move that folder"):
        compile_offline(Program(""), "sm_90")


def test_other_odd_folders_stay_text(tmp_path, monkeypatch):
    (folder := tmp_path / "a b;c&$(exit 1)*é").mkdir()
    (folder / "own.h").write_text('extern "C" __global__ void own() {}')
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(folder))
    assert "own" in compile_offline(Program("#include <own.h>", (folder,)), "sm_90").resources

"""The compile cache, when its folder or its files let it down."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from fault_support import ANSWER, answer, output_of, shell_script, start

from workbench.runtime import CompileError, cache, toolchain
from workbench.runtime.cache import cache_entry
from workbench.runtime.emulator import scheduler_library
from workbench.runtime.nvcc import compile_offline


@pytest.fixture
def root(tmp_path, monkeypatch):
    """An empty cache, but for the emulator's scheduler, which is slow to build."""
    scheduler = scheduler_library().parent
    shutil.copytree(scheduler, tmp_path / "cache" / "programs" / scheduler.name)
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("WORKBENCH_CACHE_MB", raising=False)
    return tmp_path / "cache"


def built(key, size=100):
    """Whether the entry had to be built."""
    with cache_entry(key) as folder:
        if (folder / "result").exists():
            assert (folder / "result").read_bytes() == b"x" * size
            return False
        (folder / "result").write_bytes(b"x" * size)
        return True


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("name", ["result", "seal.json"])
@pytest.mark.parametrize(
    "damage",
    [
        truncate,
        os.unlink,
        lambda path: path.write_bytes(bytes(path.stat().st_size)),  # as a power cut leaves it
        lambda path: path.write_text("[]"),
    ],
    ids=["truncated", "deleted", "zeroed", "replaced"],
)
def test_a_damaged_entry_is_built_again(root, name, damage):
    assert built("key")
    damage(next(root.glob("programs/*/result")).with_name(name))
    assert (built("key"), built("key")) == (True, False)


def test_what_an_interrupted_build_left_is_not_served(root):
    built("key")
    with suppress(KeyboardInterrupt), cache_entry("key") as folder:
        (folder / "more").write_text("half of")
        raise KeyboardInterrupt
    with cache_entry("key") as folder:
        assert (folder / "result").exists()
        assert not (folder / "more").exists()


def test_a_truncated_binary_is_compiled_again(root, backend):
    before = set(root.glob("programs/*"))
    backend.compile(ANSWER)
    (entry,) = set(root.glob("programs/*")) - before
    (binary,) = [*entry.glob("*.so"), *entry.glob("*.cubin")]
    truncate(binary)
    assert output_of(f"print(answer({backend.name!r}))") == "42"


def test_a_truncated_offline_compile_is_done_again(root):
    first = compile_offline(ANSWER, "sm_90")
    truncate(first.cubin_of().with_name("kernel.ptx"))
    assert compile_offline(ANSWER, "sm_90") == first


def test_the_cache_may_be_deleted_under_a_running_process(root):
    assert answer("emulator") == 42
    shutil.rmtree(root)
    assert answer("emulator") == 42


def test_processes_that_fill_the_cache_at_once_compile_once(root, backend, tmp_path):
    log = tmp_path / "log"
    for name, real in ("c++", toolchain.host_compiler()), ("nvcc", toolchain.nvcc()):
        logging = f'[ "$#" = 1 ] || {{ echo >> "{log}"; sleep 1; }}'  # A question is no compile.
        shell_script(tmp_path / name, f'{logging}\nexec "{real}" "$@"')
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    script = f"print(answer({backend.name!r}))"
    processes = [start(script, CXX=tmp_path / "c++", PATH=path) for _ in range(3)]
    assert [process.communicate()[0] for process in processes] == ["42\n"] * 3
    assert log.read_text() == "\n"


@pytest.mark.parametrize("kind", ["read-only", "below a file"])
def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(tmp_path, kind):
    # Even root can write nothing in /proc.
    folder = "/proc" if kind == "read-only" else shell_script(tmp_path / "file", "") / "cache"
    script = """
from workbench.runtime.cache import cache_entry
for _ in range(2):
    with cache_entry("key") as folder:
        print((folder / "result").exists())
        (folder / "result").touch()
print(output_of("from workbench.runtime.cache import cache_dir; print(cache_dir())"))
print(folder.parents[1])
"""
    printed = output_of(script, WORKBENCH_CACHE_DIR=folder)
    *_, first, second, childs, spare = printed.splitlines()
    assert printed.count(f"the cache {folder} cannot be written") == 1
    assert "WORKBENCH_CACHE_DIR" in printed
    assert (first, second, childs) == ("False", "True", spare)
    assert not os.path.exists(spare)


@pytest.mark.parametrize(
    "compile_it", ["open_backend('emulator').compile(ANSWER)", "compile_offline(ANSWER, 'sm_90')"]
)
def test_a_full_cache_is_named_and_works_again_once_there_is_room(root, compile_it):
    script = f"""
from resource import RLIM_INFINITY, RLIMIT_FSIZE, setrlimit
from workbench.runtime.nvcc import compile_offline
for room in 2000, RLIM_INFINITY, 0:
    setrlimit(RLIMIT_FSIZE, (room, RLIM_INFINITY))
    try:
        {compile_it}
        print("compiled")
    except OSError as error:
        print(error)
"""
    full, with_room, full_but_warm = output_of(script).splitlines()
    assert f"cannot compile into the cache {root}" in full
    assert "make room there, or name another folder in WORKBENCH_CACHE_DIR" in full
    assert with_room == full_but_warm == "compiled"


SWEEP = """
import workbench as wb
table = wb.sweep("thread_store", size=4096, model=False, backend="emulator")
print(*table.status, *table.detail, *table.registers)
"""
NO_ROOM = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"


def obeying_permissions(script):
    """Runs it without the capabilities that let root write anywhere."""
    drop = ["setpriv", "--bounding-set=-dac_override,-fowner"] * (os.geteuid() == 0)
    command = [*drop, sys.executable, "-c", script]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout


def test_a_sweep_uses_what_is_cached_when_nothing_can_be_written(root, tmp_path, monkeypatch):
    log = tmp_path / "log"
    for name, real in ("c++", toolchain.host_compiler()), ("nvcc", toolchain.nvcc()):
        shell_script(
            tmp_path / name,
            f'case "$1" in -*version) ;; *) echo >> "{log}"; esac\nexec "{real}" "$@"',
        )
    monkeypatch.setenv("CXX", str(tmp_path / "c++"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    result = output_of(SWEEP)
    assert result.startswith("ok")
    compiles = log.read_text()

    full = output_of(NO_ROOM + SWEEP)
    assert "cannot resume if it is interrupted" in full
    assert full.splitlines()[-1] == result

    shutil.rmtree(root / "locks")
    subprocess.run(["chmod", "-R", "a-w", root], check=True)
    read_only = obeying_permissions(SWEEP)
    assert f"the cache {root} cannot be written" in read_only
    assert read_only.splitlines()[-1] == result
    assert obeying_permissions(NO_ROOM + SWEEP).splitlines()[-1] == result
    assert log.read_text() == compiles


def test_a_read_only_cache_serves_only_its_whole_entries(root):
    for key in "whole", "damaged", "unsealed":
        with cache_entry(key) as folder:
            (folder / "result").write_text("right")
        if key != "whole":
            (folder / ("result" if key == "damaged" else "more")).write_text("wrong")
    subprocess.run(["chmod", "-R", "a-w", root], check=True)
    script = """
from workbench.runtime.cache import cache_entry
for key in "whole", "damaged", "unsealed", "new":
    with cache_entry(key) as folder:
        print((folder / "result").exists())
"""
    assert obeying_permissions(script).split()[-4:] == ["True", "False", "False", "False"]


def test_an_entry_whose_time_cannot_be_set_is_kept(root, monkeypatch):
    def refuse(*_):
        raise PermissionError

    assert built("key")
    monkeypatch.setattr(os, "utime", refuse)
    assert not built("key")


def test_a_compile_error_is_not_blamed_on_the_cache(root):
    with pytest.raises(CompileError, match="a typo"), cache_entry("key"):
        raise CompileError("a typo")


def test_the_entries_used_longest_ago_make_room(root, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "1")
    mine = root / "programs" / "notes"
    mine.mkdir()
    for age, key in enumerate("abcd"):
        assert built(key, 300_000)
        with cache_entry(key) as folder:
            pass
        os.utime(folder, (0, time.time() - 9000 + age))
        if key == "c":
            assert not built("a", 300_000)
    assert cache._size(root / "programs") < 1.05e6
    assert [built(key, 300_000) for key in "acdb"] == [False, False, False, True]
    assert mine.exists()


def test_an_entry_that_is_about_to_be_loaded_outlives_the_limit(root, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "0")
    assert [built(key) for key in "abab"] == [True, True, False, False]


@pytest.mark.parametrize("limit", ["2 GB", "-1", "1.5"])
def test_a_limit_that_is_no_number_is_refused(root, monkeypatch, limit):
    monkeypatch.setenv("WORKBENCH_CACHE_MB", limit)
    with pytest.raises(ValueError, match=r"WORKBENCH_CACHE_MB is .* megabytes"):
        built("key")


def test_doctor_names_a_full_cache(root):
    script = """
from resource import RLIM_INFINITY, RLIMIT_FSIZE, setrlimit
from workbench.cli import main
setrlimit(RLIMIT_FSIZE, (2000, RLIM_INFINITY))
main(["doctor"])
"""
    assert f"Cache     missing  {root}" in output_of(script)

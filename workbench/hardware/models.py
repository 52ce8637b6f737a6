"""What one multiprocessor (SM) holds, for each compute capability from 7.5 on."""

import re
from dataclasses import dataclass, field

_KB = 1024


@dataclass(frozen=True)
class GpuModel:
    """The limits that all GPUs of one compute capability share."""

    capability: tuple[int, int]
    warps_per_sm: int
    max_blocks_per_sm: int
    shared_bytes_per_sm: int
    products: tuple[str, ...]
    registers_per_sm: int = 64 * _KB
    # These differ between products. They are an H100's, unless a back end has put in its own.
    sm_count: int = field(default=132, compare=False)
    l2_bytes: int = field(default=50 << 20, compare=False)

    @property
    def arch(self) -> str:
        """The name that nvcc takes, such as "sm_90"."""
        return "sm_{}{}".format(*self.capability)

    @property
    def name(self) -> str:
        """Its best-known product, such as "h100"."""
        return self.products[0] if self.products else self.arch

    @property
    def reserved_shared_bytes(self) -> int:
        """The shared memory that CUDA takes for itself in each block."""
        return _KB if self.capability >= (8, 0) else 0

    @property
    def shared_allocation_unit(self) -> int:
        return 128 if self.capability >= (8, 0) else 256

    @property
    def max_shared_bytes(self) -> int:
        """The most that one block can have, static and dynamic together."""
        return self.shared_bytes_per_sm - self.reserved_shared_bytes


def _geforce(series: int) -> tuple[str, ...]:
    return tuple(f"rtx{series}{tier}" for tier in (90, 80, 70, 60, 50))


GPU_MODELS = (
    GpuModel((7, 5), 32, 16, 64 * _KB, ("t4", "rtx2080", "rtx2070", "rtx2060")),
    GpuModel((8, 0), 64, 32, 164 * _KB, ("a100", "a30", "a800")),
    GpuModel((8, 6), 48, 16, 100 * _KB, (*_geforce(30), "a10", "a10g", "a40", "rtxa6000")),
    GpuModel((8, 7), 48, 16, 164 * _KB, ("orin",)),
    GpuModel((8, 8), 48, 16, 100 * _KB, ()),
    GpuModel((8, 9), 48, 24, 100 * _KB, (*_geforce(40), "l4", "l40", "l40s")),
    GpuModel((9, 0), 64, 32, 228 * _KB, ("h100", "h200", "h20", "h800", "gh200")),
    GpuModel((10, 0), 64, 32, 228 * _KB, ("b200", "b100", "gb200")),
    GpuModel((10, 3), 64, 32, 228 * _KB, ("b300", "gb300")),
    GpuModel((11, 0), 48, 24, 228 * _KB, ("thor",)),
    GpuModel((12, 0), 48, 24, 100 * _KB, _geforce(50)),
    GpuModel((12, 1), 48, 24, 100 * _KB, ("gb10",)),
)
_BY_NAME = {name: model for model in GPU_MODELS for name in (model.arch, *model.products)}


def gpu_model(gpu: str | tuple[int, int] | GpuModel) -> GpuModel:
    """The model of a product ("h100", "NVIDIA GeForce RTX 4090") or of a compute capability
    ("sm_90", "9.0" or `(9, 0)`), in any letter case."""
    if isinstance(gpu, GpuModel):
        return gpu
    text = (".".join(map(str, gpu)) if isinstance(gpu, tuple) else str(gpu)).strip().lower()
    if capability := re.fullmatch(r"(?:sm|compute)?[_ -]?(\d+)\.?(\d)[af]?", text):
        words = ["sm_{}{}".format(*capability.groups())]
    else:
        words = re.findall(r"[a-z\d]+", re.sub(r"rtx[_ -]?(a?\d+)", r" rtx\1 ", text))
    for word in words:
        if word in _BY_NAME:
            return _BY_NAME[word]
    known = ", ".join(
        model.arch + f" ({model.name})" * bool(model.products) for model in GPU_MODELS
    )
    raise ValueError(f"gpu {gpu!r} is not a known model: choose {known}")

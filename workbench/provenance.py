"""What a measurement or a tuned policy depends on, so that a stale one is known."""

import hashlib
import re
from datetime import UTC, datetime

from workbench.paths import CUDA_SRC
from workbench.runtime import BackendUnavailableError, toolchain


def library_hash() -> str:
    """Changes with any of the library's CUDA source."""
    digest = hashlib.sha256()
    for path in sorted(CUDA_SRC.rglob("*.cu*")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def compiler() -> str:
    """Such as "nvcc 13.0.88", or "" where there is none."""
    try:
        printed = toolchain.version(toolchain.nvcc())
    except BackendUnavailableError:
        return ""
    return "nvcc {}".format(*re.findall(r"\bV(\d[\d.]+)", printed))


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

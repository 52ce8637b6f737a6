"""How messages tell the user to install an optional dependency."""

import shlex

# As in pyproject.toml. Messages name these, since the index's `workbench` is another project.
EXTRAS = {
    "dask": ["distributed>=2024.8"],
    "gpu": ["pycuda>=2025.1", "cuda-bindings>=12.8", "nvidia-ml-py>=12.535.77"],
    "nvcc": ["cuda-toolkit[nvcc,cudart,cccl]==13.0.*"],
}


def install_command(extra: str) -> str:
    return f"`pip install {shlex.join(EXTRAS[extra])}`"

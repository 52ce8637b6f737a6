"""Where the folders that ship with the package are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel has them inside the package, and a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "cuda_src").is_dir() else _PACKAGE.parent

CUDA_SRC = _ROOT / "cuda_src"
DATA = _ROOT / "data"
EXAMPLES = _ROOT / "examples"
NOTEBOOKS = _ROOT / "notebooks"


def include_dir() -> str:
    """The folder of the CUDA headers, for the `include_dirs` of your own `SourceModule`."""
    return str(CUDA_SRC)


def real_path(given: str | os.PathLike[str]) -> Path:
    """A path as a user gave it. Path's own methods raise RuntimeError for ~nobody or a loop."""
    return Path(os.path.realpath(os.path.expanduser(given)))

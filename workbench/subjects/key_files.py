"""The user's keys, from a NumPy file."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def load_keys(path: Path, column: str | None = None) -> NDArray[Any]:
    """A .npy file's array, or the one named `column` in a .npz. Nothing is ever unpickled."""
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            names, keys = [], loaded if column is None else None
        else:
            with loaded:
                names = loaded.files
                chosen = names[0] if column is None and len(names) == 1 else column
                keys = np.asarray(loaded[chosen]) if chosen in names else None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise ValueError(
            f"{path} is not a whole .npy or .npz file of plain arrays; pickles are never loaded"
        ) from None
    if keys is None:
        holds = f"{', '.join(names)}: choose one with --column" if names else "no named arrays"
        raise ValueError(f"{path} holds {holds}")
    return keys

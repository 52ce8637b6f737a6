"""workbench sweep examples/convolution.py:convolution --vary use_shared --vary tile_size_y=1,4"""

from pathlib import Path

import numpy as np

import workbench as wb

WEIGHTS = np.random.default_rng(1).random((7, 7), np.float32)


def arguments(c):
    image = np.random.default_rng(0).random((c.height + 6, c.width + 6), np.float32)
    return [wb.Out((c.height, c.width), np.float32), image, c.width, c.height]


def reference(image, width, height):
    return sum(w * image[i : i + height, j : j + width] for (i, j), w in np.ndenumerate(WEIGHTS))


convolution = wb.Kernel(
    Path(__file__).with_suffix(".cu"),
    "convolution",
    reference,
    parameters={
        "block_size_x": 32,
        "block_size_y": 8,
        "tile_size_y": 1,
        "use_shared": True,
        "read_only": False,
    },
    problem={"width": 4096, "height": 2048},
    small={"width": 150, "height": 70},
    arguments=arguments,
    constants={"d_filter": WEIGHTS},
    grid=lambda c: (
        -(-c.width // c.block_size_x),
        -(-c.height // (c.block_size_y * c.tile_size_y)),
    ),
    block=lambda c: (c.block_size_x, c.block_size_y),
    flops=lambda c: 2 * WEIGHTS.size * c.width * c.height,
    rtol=1e-5,
)

"""Offsets of every kind, and a way to give a job ones that a call on the host would refuse."""

import numpy as np

from workbench.subjects.guards import Guards


def random_offsets(rng, size):
    """Empty, tiny and long segments in some mix, which need not cover the array."""
    longest = rng.choice([[2], [16], [33], [150], [2, 2, 2, 2, 900], [size]][rng.integers(6)], size)
    offsets = np.append(0, rng.integers(0, longest + 1).cumsum()) + rng.choice([0, size // 3])
    return offsets.clip(0, rng.choice([size, size - size // 4]))


WILD_OFFSETS = [
    lambda rng, size: rng.integers(-size, 2 * size, 9),
    lambda rng, size: np.r_[0, rng.permutation(size)[:5], size].astype("i4"),
    lambda rng, size: np.array([size, 700, 0]),
    lambda rng, size: np.array([3, 2**63 - 1, -(2**63), size + 1]),
]


def run_guarded(backend, operation, policy, *inputs):
    """Its outputs, after a check that it wrote nothing beyond them or its scratch."""
    job = operation.plan(backend.model, policy).load(backend)
    with backend.queue() as queue:
        guards = Guards(queue)
        scratch = guards.allocate("the scratch", job.scratch_bytes)
        counts = [operation.rows * length for length in operation.output_lengths]
        shapes = list(zip(counts, operation.outputs, strict=True))
        outputs = [guards.allocate("an output", count * item.nbytes) for count, item in shapes]
        guards.arm()
        job.enqueue(queue, scratch, *map(queue.to_device, inputs), *outputs)
        guards.check()
        return [
            queue.to_host(address, count, item.dtype)
            for address, (count, item) in zip(outputs, shapes, strict=True)
        ]

"""The soak's random calls. Each is a function of the seed and its own number alone.

Calls come in families that share their types, options and rough size, and so their programs.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import ml_dtypes
import numpy as np

import workbench as wb

_TYPES = [
    *map(np.dtype, ["?", "i1", "u1", "i2", "u2", "f2", ml_dtypes.bfloat16, "m8[s]"]),
    *map(np.dtype, 2 * ["i4", "u4", "f4", "i8", "u8", "f8"]),
]
_CALLS = (
    *("sort", "argsort", "inclusive_scan", "sort_pairs", "topk", "sort", "lexsort"),
    *("exclusive_scan", "argsort", "unique", "sort_pairs"),
)
_OF_ONE_ROW = "lexsort", "unique"
_WITH_BITS = "sort", "argsort", "sort_pairs"
_SORT_POLICIES = [
    wb.SortPolicy(strategy="hybrid", block_threads=256, items_per_thread=8),
    wb.SortPolicy(block_threads=64, items_per_thread=3),
    wb.SortPolicy(block_threads=96, rank_algorithm="match_early_counts_atomic_or"),
    wb.DownsweepPolicy(items_per_thread=8),
]
_SCAN_POLICIES = [
    wb.ScanPolicy(block_threads=32, items_per_thread=2),
    wb.ScanPolicy(carry_algorithm="running_prefix"),
]


def _pick(rng, choices):
    return choices[rng.integers(len(choices))]


@dataclass(frozen=True)
class Family:
    call: str
    dtype: np.dtype
    size: int  # Its calls have from three quarters of this many items to all of them.
    rows: int
    options: dict  # those that shape the program
    has_bits: bool
    value_type: str
    is_ragged: bool = False

    @property
    def share(self):
        """Large calls are rare, since NumPy takes long to check them."""
        return max(min(1, 2**14 / self.size) ** 0.8, 0.008)


def families(seed, count, largest):
    """Their sizes are spread evenly over the powers of two, from 8 to `largest`."""
    rng = np.random.default_rng(seed)
    for number, size in enumerate(np.geomspace(8, largest, count).round().astype(int).tolist()):
        call, dtype, options, rows = _CALLS[number % len(_CALLS)], _pick(rng, _TYPES), {}, 1
        is_scan = call.endswith("scan")
        is_ragged = (is_scan or call in _WITH_BITS) and rng.random() < 0.25
        if not is_ragged and rng.random() < 0.25:
            options["policy"] = _pick(rng, _SCAN_POLICIES if is_scan else _SORT_POLICIES)
        elif not is_ragged and call not in _OF_ONE_ROW and rng.random() < 0.3:
            rows = int(size ** rng.uniform(0, 0.7))
        if is_scan:
            product = [] if dtype.kind == "m" else ["product"]
            options["op"] = _pick(rng, ["sum", "sum", "min", "max", *product])
        if call == "sort" and rng.random() < 0.3:
            options["return_indices"] = True
        if call == "unique":
            options |= {f"return_{name}": rng.random() < 0.5 for name in ("index", "inverse")}
        if call in ("argsort", "topk", "lexsort"):
            options["dtype"] = _pick(rng, ["i4", "i8"])
        has_bits = call in _WITH_BITS and dtype.kind in "iu" and rng.random() < 0.25
        value_type = _pick(rng, ["u1", "u2", "u4", "u4", "u8", "c16"])
        yield Family(call, dtype, size, rows, options, has_bits, value_type, is_ragged)
    # Whatever the seed, some are large enough for the default sort to consider buckets.
    for call, dtype, size in ("sort", "u4", 3 * largest), ("argsort", "i8", largest // 4):
        yield Family(call, np.dtype(dtype), size, 1, {}, False, "")


def _random_bits(rng, dtype, count):
    return np.frombuffer(rng.bytes(count * dtype.itemsize), f"u{dtype.itemsize}")


def _keys(rng, dtype, count):
    def bits():
        return _random_bits(rng, dtype, count)

    def mostly(common, rare):
        return np.where(rng.random(count) < 0.5 ** rng.integers(1, 12), rare, common)

    def numbers(values):
        with np.errstate(all="ignore"):
            whole = values if dtype.kind in "fV" else values.astype(np.int64)
            return whole.astype(dtype).view(f"u{dtype.itemsize}")

    draws = {
        "any bits": bits,
        "few bits": lambda: bits() & bits() & bits(),
        "low bits": lambda: bits() >> int(rng.integers(8 * dtype.itemsize)),
        "few values": lambda: rng.choice(bits()[: int(2 ** rng.uniform(0, 12))], count),
        "one common value": lambda: mostly(bits()[0], bits()),
        "uniform": lambda: numbers(rng.random(count) * count),
        "normal": lambda: numbers(rng.standard_normal(count) * 10 ** rng.uniform(0, 9)),
        "heavy tail": lambda: numbers(count ** rng.random(count)),
        "rising": lambda: numbers(np.arange(count) // rng.integers(1, 4)),
        "falling": lambda: numbers(np.arange(count, 0, -1) // rng.integers(1, 4)),
        "nearly rising": lambda: mostly(numbers(np.arange(count)), bits()),
        "sawtooth": lambda: numbers(np.arange(count) % int(2 ** rng.uniform(1, 16))),
    }
    name = _pick(rng, list(draws))
    return name, draws[name]().view(dtype).copy()


def _scan_items(rng, dtype, op, count):
    """Floats must come out exact in any order, and NumPy refuses times that overflow."""
    if dtype.kind in "fVm" and op in ("sum", "product"):
        return "signs", rng.choice(np.array([-1, 1], dtype), count)
    return _keys(rng, dtype, count)


def _offsets(rng, count):
    """Cuts in clusters, so that empty, tiny and huge segments meet."""
    cuts = rng.random(int(count ** rng.random()) + 1) ** _pick(rng, [1, 1, 8])
    return np.sort((cuts * (count + 1)).astype(np.int64))


@dataclass(frozen=True)
class Case:
    family: Family
    distribution: str
    inputs: list
    options: dict
    in_place: bool
    on_device: bool
    shift: int  # items between the start of each device buffer and its array

    @classmethod
    def draw(cls, rng, family, fraction):
        """`fraction`, from 0 to 1, is its place in the family's range of sizes."""
        length = max(1, round(family.size * (3 + fraction) / 4 / family.rows))
        options, count = dict(family.options), family.rows * length
        if "op" in options:
            distribution, items = _scan_items(rng, family.dtype, options["op"], count)
            options["axis"] = -1
        else:
            distribution, items = _keys(rng, family.dtype, count)
        inputs = [items.reshape(family.rows, length) if family.rows > 1 else items]
        match family.call:
            case "topk":
                options |= {"k": int(length ** rng.random()), "largest": bool(rng.integers(2))}
            case "lexsort":
                inputs += [_keys(rng, family.dtype, count)[1] for _ in range(family.size % 3)]
                options["descending"] = tuple(rng.random(len(inputs)) < 0.5)
            case "unique":
                options["return_counts"] = bool(rng.integers(2))
            case "sort" | "argsort" | "sort_pairs":
                options["descending"] = bool(rng.integers(2))
        if family.has_bits:
            options["bits"] = tuple(sorted(rng.integers(8 * family.dtype.itemsize + 1, size=2)))
        if family.is_ragged:
            options["offsets"] = _offsets(rng, count)
        if family.call == "sort_pairs":
            inputs.append(np.arange(count).astype(family.value_type).reshape(inputs[0].shape))
        # The CUDA Array Interface has no name for some of the types, and unique takes no `out`.
        on_device = family.dtype.kind in "iuf" and family.call != "unique" and rng.random() < 0.7
        in_place, shift = rng.random() < 0.3, int(rng.integers(4))
        return cls(family, distribution, inputs, options, in_place, on_device, shift)

    def __str__(self):
        first, where = self.inputs[0], "the device" if self.on_device else "the host"
        return (
            f"{self.family.call} of {first.shape} {first.dtype}, {self.distribution}, on {where}"
            f"{', in place' * self.in_place}, {self.options}"
        )

    def expected(self):
        return self._call(self.inputs, backend="numpy")

    def run(self, backend, stream, expected):
        """The results, as host arrays. Outputs start as the opposite of `expected`."""
        on_device = self.on_device and backend.name == "cuda"
        with backend.queue(stream) as queue:

            def place(array):
                return _to_device(queue, array, self.shift) if on_device else array.copy()

            inputs = [place(array) for array in self.inputs]
            if self.family.call == "unique":
                return self._call(inputs, stream=stream, backend=backend.name)
            outputs = [place(_unlike(result)) for result in expected]
            for at, (given, result) in enumerate(zip(self.inputs, expected, strict=False)):
                if self.in_place and (given.dtype, given.shape) == (result.dtype, result.shape):
                    outputs[at] = inputs[at]
            queue.synchronize()
            out = tuple(outputs) if len(outputs) > 1 else outputs[0]
            self._call(inputs, out=out, stream=stream, backend=backend.name)
            if not on_device:
                return outputs
            with backend.queue(stream) as later:
                return [
                    later.to_host(placed.address, result.shape, result.dtype)
                    for placed, result in zip(outputs, expected, strict=True)
                ]

    def is_right(self, results, expected):
        same = [a.tobytes() == b.tobytes() for a, b in zip(results, expected, strict=True)]
        is_open = "op" in self.options or (self.family.call in ("sort", "unique") and all(same[1:]))
        if all(same) or self.family.dtype.kind not in "fV" or not is_open:
            return all(same)
        # Which zero or which NaN comes where is left open, but a sort loses no pattern of bits.
        with np.errstate(invalid="ignore"):
            values = [each[0].astype(np.float64) for each in (results, expected)]
        words = [each[0].view(f"u{each[0].itemsize}") for each in (results, expected)]
        return np.array_equal(*values, equal_nan=True) and (
            self.family.call != "sort" or np.array_equal(*map(np.sort, words))
        )

    def _call(self, inputs, **options):
        inputs = [inputs] if self.family.call == "lexsort" else inputs
        results = getattr(wb, self.family.call)(*inputs, **self.options, **options)
        return list(results) if isinstance(results, tuple) else [results]


def _unlike(array):
    return (~np.frombuffer(array.tobytes(), np.uint8)).view(array.dtype).reshape(array.shape)


def _to_device(queue, array, shift):
    address = queue.allocate(array.nbytes + shift * array.itemsize) + shift * array.itemsize
    queue.upload(address, array)
    interface = {"version": 3, "data": (address, False), "shape": array.shape, "strides": None}
    return SimpleNamespace(
        address=address, __cuda_array_interface__=interface | {"typestr": array.dtype.str}
    )

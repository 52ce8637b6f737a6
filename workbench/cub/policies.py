"""Our policies as CUB spells them.

`Policy.to_cpp` is built on this, so a policy is known here only by its class names and fields.
"""

import warnings

from workbench.algorithms import Choice, LoadAlgorithm, RankAlgorithm, StoreAlgorithm, StoreModifier

# For each enum: the prefix of CUB's enumerators, and the last that CUB has. Ours alone follow it.
_ENUMS = {
    "LoadModifier": ("cub::LOAD_", "VOLATILE"),
    "StoreModifier": ("cub::STORE_", "VOLATILE"),
    "LoadAlgorithm": ("cub::BLOCK_LOAD_", "WARP_TRANSPOSE_TIMESLICED"),
    "StoreAlgorithm": ("cub::BLOCK_STORE_", "WARP_TRANSPOSE_TIMESLICED"),
    "ScanAlgorithm": ("cub::BLOCK_SCAN_", "WARP_SCANS"),
    "RankAlgorithm": ("cub::RADIX_RANK_", "MATCH_EARLY_COUNTS_ATOMIC_OR"),
    "BankSize": ("cudaSharedMemBankSize", "EIGHT_BYTES"),
    "CarryAlgorithm": ("", "LOOK_BACK"),  # CUB has no such enum, and always does this.
    "SortStrategy": ("", "ONESWEEP"),
}
_RENAMED = {"FOUR_BYTES": "FourByte", "EIGHT_BYTES": "EightByte"}
_MATCH_RANKS = {
    RankAlgorithm.MATCH: "BlockRadixRankMatch<{}>",
    RankAlgorithm.MATCH_EARLY_COUNTS_ANY: "BlockRadixRankMatchEarlyCounts<{}, cub::WARP_MATCH_ANY>",
    RankAlgorithm.MATCH_EARLY_COUNTS_ATOMIC_OR: (
        "BlockRadixRankMatchEarlyCounts<{}, cub::WARP_MATCH_ATOMIC_OR>"
    ),
}
STATIC_SHARED_BYTES = 48 * 1024  # CUB's kernels take no dynamic shared memory.


def policy_kind(policy: object) -> str:
    """The name of the library's own class that the policy is, or derives from."""
    ours = (kind for kind in type(policy).__mro__ if kind.__module__ == "workbench.policies")
    return next(ours).__name__


def to_cub(policy: object, name: str) -> str:
    """`cub_struct`, after a warning if CUB's kernel could not be built with it."""
    if (needed := least_shared_bytes(policy, item_bytes=4)) > STATIC_SHARED_BYTES:
        warnings.warn(
            f"this policy cannot fit CUB's 48 KB of shared memory: with 4-byte items it needs at "
            f"least {needed:,} bytes, so ptxas will refuse CUB's kernel",
            stacklevel=3,
        )
    return cub_struct(policy, name)


def cub_struct(policy: object, name: str) -> str:
    """A struct of the policy's constants, with an alias for CUB's collective or agent policy.

    CUB must lack nothing of the policy.
    """
    members = [
        _constant(field, value)
        for field, value in vars(policy).items()
        if not isinstance(value, Choice) or _ENUMS[type(value).__name__][0]
    ]
    body = "".join(f"  {line}\n" for line in [*members, *_alias(policy)])
    return f"struct {name} {{\n{body}}};"


def cub_lacks(policy: object) -> str:
    """Which of the policy's enumerators is ours alone, if one is."""
    if policy_kind(policy) == "RingPartitionPolicy":
        return "the ring partition is ours alone: CUB has no counterpart"
    for field, value in vars(policy).items():
        only_ours = isinstance(value, Choice) and not _is_in_cub(value)
        if only_ours and not (field == "load_algorithm" and _ignores_load(policy)):
            return f"{field} {value} is ours alone: CUB has no counterpart"
    return ""


def cub_departure(policy: object) -> str:
    """Where CUB silently runs something other than what the policy says, if it does."""
    fields = vars(policy)
    if _ignores_load(policy) and fields["load_algorithm"] is not LoadAlgorithm.WARP_STRIPED:
        return "CUB loads WARP_STRIPED under a match rank, whatever the load_algorithm"
    modified = fields.get("store_modifier", StoreModifier.DEFAULT) is not StoreModifier.DEFAULT
    if modified and policy_kind(policy) == "ScanPolicy":
        return "CUB's scan has no store_modifier"
    if modified and fields.get("store_algorithm") is StoreAlgorithm.VECTORIZE:
        return "CUB stores DIRECT where VECTORIZE has a store_modifier"
    return ""


def least_shared_bytes(policy: object, item_bytes: int) -> int:
    """The largest member of the union in CUB's agent, less a few words. 0 if it has no agent."""
    fields, kind = vars(policy), policy_kind(policy)
    threads = fields["block_threads"]
    items = fields["items_per_thread"]
    tile: int = threads * items * item_bytes
    # A transposing load or store pads a tile whose threads would share banks.
    padded = tile + (tile // 32 if items > 4 and items.bit_count() == 1 else 0)
    moves = fields.get("load_algorithm"), fields.get("store_algorithm")
    transposed = padded * any(str(each).endswith("TRANSPOSE") for each in moves)
    if kind == "ScanPolicy":
        return transposed
    if kind not in ("SortPolicy", "DownsweepPolicy"):
        return 0
    rank, digits = fields["rank_algorithm"], 2 ** fields.get("radix_bits", 8)
    counters: int = 4 * threads * (digits // 2 + 1)
    if rank in _MATCH_RANKS:
        has_masks = rank is RankAlgorithm.MATCH_EARLY_COUNTS_ATOMIC_OR
        counters = 4 * digits * (threads // 32) * (fields.get("rank_num_parts", 1) + has_masks)
    offsets: int = 4 * digits
    if kind == "SortPolicy":
        return max(tile, counters) + offsets
    return max(tile + offsets, counters, 0 if _ignores_load(policy) else transposed)


def _is_in_cub(choice: Choice) -> bool:
    return bool(choice.value <= choice.parse(_ENUMS[type(choice).__name__][1]).value)


def _ignores_load(policy: object) -> bool:
    rank = vars(policy).get("rank_algorithm")
    return policy_kind(policy) == "DownsweepPolicy" and rank in _MATCH_RANKS


def _constant(field: str, value: bool | int | Choice) -> str:
    if isinstance(value, Choice):
        return f"static constexpr auto {field.upper()} = {_enumerator(value)};"
    return f"static constexpr {type(value).__name__} {field.upper()} = {str(value).lower()};"


def _enumerator(choice: Choice) -> str:
    if not _is_in_cub(choice):  # the one that `cub_lacks` lets through
        return "cub::BLOCK_LOAD_DIRECT /* ignored: a match rank always loads warp-striped */"
    return _ENUMS[type(choice).__name__][0] + _RENAMED.get(choice.name, choice.name)


def _alias(policy: object) -> list[str]:
    fields = vars(policy)
    tile = "BLOCK_THREADS, ITEMS_PER_THREAD"
    of_type = "template <typename T>"
    match policy_kind(policy):
        case "BlockLoadPolicy":
            return [of_type, f"using BlockLoad = cub::BlockLoad<T, {tile}, LOAD_ALGORITHM>;"]
        case "BlockStorePolicy":
            return [of_type, f"using BlockStore = cub::BlockStore<T, {tile}, STORE_ALGORITHM>;"]
        case "BlockScanPolicy":
            return [of_type, "using BlockScan = cub::BlockScan<T, BLOCK_THREADS, SCAN_ALGORITHM>;"]
        case "BlockRankPolicy":
            rank = fields["rank_algorithm"]
            digits = "BLOCK_THREADS, RADIX_BITS, DESCENDING"
            if rank in _MATCH_RANKS:
                collective = _MATCH_RANKS[rank].format(f"{digits}, SCAN_ALGORITHM")
            else:
                memoize = str(rank is RankAlgorithm.MEMOIZE).lower()
                collective = f"BlockRadixRank<{digits}, {memoize}, SCAN_ALGORITHM, BANK_SIZE>"
            return ["using BlockRadixRank =", f"    cub::{collective};"]
        case "DownsweepPolicy":
            agent = "AgentRadixSortDownsweepPolicy"
            choices = "LOAD_ALGORITHM, LOAD_MODIFIER, RANK_ALGORITHM, SCAN_ALGORITHM, RADIX_BITS"
        case "SortPolicy":
            agent = "AgentRadixSortOnesweepPolicy"
            choices = "1, RANK_ALGORITHM, SCAN_ALGORITHM, cub::RADIX_SORT_STORE_DIRECT, 8"
            if "rank_num_parts" in fields:  # It is CUB's own OnesweepPolicy.
                choices = (
                    "RANK_NUM_PARTS, RANK_ALGORITHM, SCAN_ALGORITHM,\n      ALIGNED_STORES ? "
                    "cub::RADIX_SORT_STORE_ALIGNED : cub::RADIX_SORT_STORE_DIRECT,\n"
                    "      RADIX_BITS"
                )
        case "ScanPolicy":
            agent = "AgentScanPolicy"
            choices = "LOAD_ALGORITHM, LOAD_MODIFIER, STORE_ALGORITHM, SCAN_ALGORITHM"
        case _:
            return []
    return [
        "struct Unscaled {  // By default CUB would rescale the tile by the size of T.",
        *(f"  {_constant(name, fields[name])}" for name in ("block_threads", "items_per_thread")),
        "};",
        of_type,
        f"using AgentPolicy = cub::{agent}<{tile}, T,",
        f"    {choices}, Unscaled>;",
    ]

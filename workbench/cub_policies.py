"""Our policies as CUB spells them."""

from workbench.algorithms import (
    BankSize,
    CarryAlgorithm,
    Choice,
    LoadAlgorithm,
    LoadModifier,
    RankAlgorithm,
    ScanAlgorithm,
    SortStrategy,
    StoreAlgorithm,
    StoreModifier,
)
from workbench.policies import (
    BlockLoadPolicy,
    BlockRankPolicy,
    BlockScanPolicy,
    BlockStorePolicy,
    DownsweepPolicy,
    Policy,
    PolicyError,
    ScanPolicy,
    SortPolicy,
    cpp_constant,
)

_PREFIXES = {
    LoadModifier: "cub::LOAD_",
    StoreModifier: "cub::STORE_",
    LoadAlgorithm: "cub::BLOCK_LOAD_",
    StoreAlgorithm: "cub::BLOCK_STORE_",
    ScanAlgorithm: "cub::BLOCK_SCAN_",
    RankAlgorithm: "cub::RADIX_RANK_",
}
_BANK_SIZES = {
    BankSize.FOUR_BYTES: "cudaSharedMemBankSizeFourByte",
    BankSize.EIGHT_BYTES: "cudaSharedMemBankSizeEightByte",
}
# Each enum lists CUB's enumerators first, so any after these are ours alone.
_LAST_IN_CUB: dict[type[Choice], Choice] = {
    type(last): last
    for last in (
        LoadModifier.VOLATILE,
        StoreModifier.VOLATILE,
        LoadAlgorithm.WARP_TRANSPOSE_TIMESLICED,
        StoreAlgorithm.WARP_TRANSPOSE_TIMESLICED,
        ScanAlgorithm.WARP_SCANS,
        RankAlgorithm.MATCH_EARLY_COUNTS_ATOMIC_OR,
        BankSize.EIGHT_BYTES,
        CarryAlgorithm.LOOK_BACK,
        SortStrategy.ONESWEEP,
    )
}
_MATCH_RANKS = {
    RankAlgorithm.MATCH: "BlockRadixRankMatch<{}>",
    RankAlgorithm.MATCH_EARLY_COUNTS_ANY: "BlockRadixRankMatchEarlyCounts<{}, cub::WARP_MATCH_ANY>",
    RankAlgorithm.MATCH_EARLY_COUNTS_ATOMIC_OR: (
        "BlockRadixRankMatchEarlyCounts<{}, cub::WARP_MATCH_ATOMIC_OR>"
    ),
}


def to_cub(policy: Policy, name: str = "Policy") -> str:
    """A struct of the policy's constants, with an alias for CUB's collective or agent policy.

    Raises PolicyError if the policy has an enumerator that is ours alone.
    """
    require_in_cub(policy)
    members = [
        f"static constexpr auto {field.upper()} = {_enumerator(value)};"
        if isinstance(value, Choice)
        else f"static {cpp_constant(field.upper(), value)}"
        for field, value in vars(policy).items()
        if not isinstance(value, CarryAlgorithm | SortStrategy)  # CUB has but one of each.
    ]
    body = "".join(f"  {line}\n" for line in [*members, *_alias(policy)])
    return f"struct {name} {{\n{body}}};"


def require_in_cub(policy: Policy) -> None:
    for field, value in vars(policy).items():
        only_ours = isinstance(value, Choice) and not _is_in_cub(value)
        if only_ours and not (field == "load_algorithm" and _ignores_load(policy)):
            raise PolicyError(f"{field} {value} is ours alone: CUB has no counterpart")


def cub_departure(policy: Policy) -> str:
    """Where CUB silently runs something other than what the policy says, if it does."""
    fields = vars(policy)
    if _ignores_load(policy) and fields["load_algorithm"] is not LoadAlgorithm.WARP_STRIPED:
        return "CUB loads WARP_STRIPED under a match rank, whatever the load_algorithm"
    modified = fields.get("store_modifier", StoreModifier.DEFAULT) is not StoreModifier.DEFAULT
    if modified and isinstance(policy, ScanPolicy):
        return "CUB's scan has no store_modifier"
    if modified and fields.get("store_algorithm") is StoreAlgorithm.VECTORIZE:
        return "CUB stores DIRECT where VECTORIZE has a store_modifier"
    return ""


def _is_in_cub(choice: Choice) -> bool:
    return bool(choice.value <= _LAST_IN_CUB[type(choice)].value)


def _ignores_load(policy: Policy) -> bool:
    return isinstance(policy, DownsweepPolicy) and policy.rank_algorithm in _MATCH_RANKS


def _enumerator(choice: Choice) -> str:
    if not _is_in_cub(choice):  # the one that `require_in_cub` lets through
        return "cub::BLOCK_LOAD_DIRECT /* ignored: a match rank always loads warp-striped */"
    if isinstance(choice, BankSize):
        return _BANK_SIZES[choice]
    return _PREFIXES[type(choice)] + choice.name


def _alias(policy: Policy) -> list[str]:
    tile = "BLOCK_THREADS, ITEMS_PER_THREAD"
    of_type = "template <typename T>"
    match policy:
        case BlockLoadPolicy():
            return [of_type, f"using BlockLoad = cub::BlockLoad<T, {tile}, LOAD_ALGORITHM>;"]
        case BlockStorePolicy():
            return [of_type, f"using BlockStore = cub::BlockStore<T, {tile}, STORE_ALGORITHM>;"]
        case BlockScanPolicy():
            return [of_type, "using BlockScan = cub::BlockScan<T, BLOCK_THREADS, SCAN_ALGORITHM>;"]
        case BlockRankPolicy(rank_algorithm=rank):
            digits = "BLOCK_THREADS, RADIX_BITS, DESCENDING"
            if rank in _MATCH_RANKS:
                collective = _MATCH_RANKS[rank].format(f"{digits}, SCAN_ALGORITHM")
            else:
                memoize = str(rank is RankAlgorithm.MEMOIZE).lower()
                collective = f"BlockRadixRank<{digits}, {memoize}, SCAN_ALGORITHM, BANK_SIZE>"
            return ["using BlockRadixRank =", f"    cub::{collective};"]
        case DownsweepPolicy():
            agent = "AgentRadixSortDownsweepPolicy"
            choices = "LOAD_ALGORITHM, LOAD_MODIFIER, RANK_ALGORITHM, SCAN_ALGORITHM, RADIX_BITS"
        case SortPolicy():
            agent = "AgentRadixSortOnesweepPolicy"
            choices = "1, RANK_ALGORITHM, SCAN_ALGORITHM, cub::RADIX_SORT_STORE_DIRECT, 8"
        case ScanPolicy():
            agent = "AgentScanPolicy"
            choices = "LOAD_ALGORITHM, LOAD_MODIFIER, STORE_ALGORITHM, SCAN_ALGORITHM"
        case _:
            return []
    return [
        "struct Unscaled {  // By default CUB would rescale the tile by the size of T.",
        f"  static {cpp_constant('BLOCK_THREADS', policy.block_threads)}",
        f"  static {cpp_constant('ITEMS_PER_THREAD', policy.items_per_thread)}",
        "};",
        of_type,
        f"using AgentPolicy = cub::{agent}<{tile}, T,",
        f"    {choices}, Unscaled>;",
    ]

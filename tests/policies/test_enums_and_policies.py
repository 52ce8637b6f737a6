import dataclasses
import pickle
import re

import numpy as np
import pytest

import workbench as wb
from workbench.algorithms import HEADERS, Choice
from workbench.paths import CUDA_SRC
from workbench.policies import Policy
from workbench.runtime import Program, open_backend

ENUMS = [each for each in Choice.__subclasses__() if each.__module__ == Choice.__module__]
POLICIES = [each for each in Policy.__subclasses__() if each.__module__ == Policy.__module__]


@pytest.mark.parametrize("enum", ENUMS)
def test_the_cpp_enum_has_the_same_members_in_the_same_order(enum):
    source = re.sub("//.*", "", (CUDA_SRC / HEADERS[enum]).read_text())
    (body,) = re.findall(rf"enum class {enum.__name__} {{(.*?)}}", source, re.DOTALL)
    assert re.findall(r"\w+", body) == list(enum.__members__)


@pytest.mark.parametrize("enum", ENUMS)
def test_members_are_found_by_name_in_any_case(enum):
    for member in enum:
        for spelling in (member, str(member), member.name.lower(), f" {member.name.title()} "):
            assert enum.parse(spelling) is member


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("BLOCK_LOAD_WARP_TRANSPOSE", wb.LoadAlgorithm.WARP_TRANSPOSE),
        ("cub::BLOCK_STORE_VECTORIZE", wb.StoreAlgorithm.VECTORIZE),
        ("block_scan_raking_memoize", wb.ScanAlgorithm.RAKING_MEMOIZE),
        ("RADIX_RANK_MATCH", wb.RankAlgorithm.MATCH),
        ("LOAD_LDG", wb.LoadModifier.LDG),
        ("store_wt", wb.StoreModifier.WT),
    ],
)
def test_cubs_names_are_understood(name, member):
    assert type(member).parse(name) is member


@pytest.mark.parametrize("value", ["WARP_STRIPED", "", 1, None, wb.LoadAlgorithm.DIRECT])
def test_anything_else_is_refused_with_the_choices(value):
    with pytest.raises(ValueError, match="not a StoreAlgorithm: choose DIRECT, STRIPED"):
        wb.StoreAlgorithm.parse(value)


@pytest.mark.parametrize("policy_class", POLICIES)
def test_policies_are_frozen_values(policy_class):
    policy = policy_class()
    as_text = {k: str(v) if isinstance(v, Choice) else v for k, v in vars(policy).items()}
    assert len({policy, policy_class(**as_text), pickle.loads(pickle.dumps(policy))}) == 1
    assert eval(repr(policy), vars(wb)) == policy
    with pytest.raises(dataclasses.FrozenInstanceError):
        policy.block_threads = 32


def test_numbers_from_a_table_become_plain_ones():
    policy = wb.BlockRankPolicy(block_threads=np.int64(64), radix_bits=4.0, descending=np.True_)
    assert repr((policy.block_threads, policy.radix_bits, policy.descending)) == "(64, 4, True)"


def test_the_downsweep_has_its_seven_fields_in_cpp():
    assert wb.DownsweepPolicy(load_modifier="ldg", radix_bits=6).to_cpp().splitlines() == [
        "struct Policy {",
        "  static constexpr int BLOCK_THREADS = 256;",
        "  static constexpr int ITEMS_PER_THREAD = 16;",
        "  static constexpr auto LOAD_ALGORITHM = wb::LoadAlgorithm::WARP_TRANSPOSE;",
        "  static constexpr auto LOAD_MODIFIER = wb::LoadModifier::LDG;",
        "  static constexpr auto RANK_ALGORITHM = wb::RankAlgorithm::MEMOIZE;",
        "  static constexpr auto SCAN_ALGORITHM = wb::ScanAlgorithm::WARP_SCANS;",
        "  static constexpr int RADIX_BITS = 6;",
        "};",
    ]


def test_every_policys_struct_compiles():
    policies = {each.__name__: each() for each in POLICIES}
    checks = "".join(
        f"static_assert({name}::BLOCK_THREADS * {name}::ITEMS_PER_THREAD == {policy.tile_items});"
        for name, policy in policies.items()
    )
    open_backend("emulator").compile(Program.from_source(checks, **policies))


@pytest.mark.parametrize(
    ("policy_class", "fields", "reason"),
    [
        (wb.ThreadLoadPolicy, {"block_threads": 0}, "block_threads .* from 1 to 1024, not 0"),
        (wb.ThreadLoadPolicy, {"block_threads": 1025}, "block_threads .* not 1025"),
        (wb.ThreadLoadPolicy, {"items_per_thread": 2.5}, "items_per_thread .* whole number"),
        (wb.ThreadLoadPolicy, {"items_per_thread": True}, "items_per_thread .* whole number"),
        (wb.ThreadLoadPolicy, {"items_per_thread": "1; }"}, "items_per_thread .* whole number"),
        (wb.ThreadStorePolicy, {"store_modifier": "LDG"}, "store_modifier: 'LDG' is not"),
        (wb.BlockLoadPolicy, {"block_threads": 48}, "WARP_TRANSPOSE needs whole warps"),
        (wb.BlockScanPolicy, {"block_threads": 48}, "WARP_SCANS needs whole warps"),
        (wb.BlockStorePolicy, {"store_algorithm": "vectorize", "items_per_thread": 3}, "even"),
        (wb.BlockRankPolicy, {"block_threads": 1024, "items_per_thread": 64}, "65,535 keys"),
        (wb.BlockRankPolicy, {"radix_bits": 0}, "radix_bits"),
        (wb.BlockRankPolicy, {"descending": "no"}, "True or False"),
        (
            wb.BlockRankPolicy,
            {"rank_algorithm": "match", "scan_algorithm": "raking", "block_threads": 48},
            "MATCH needs whole warps",
        ),
        (wb.DownsweepPolicy, {"load_algorithm": "striped"}, "unstable"),
        (wb.SortPolicy, {"rank_algorithm": "basic"}, "BASIC"),
        (wb.ScanPolicy, {"store_algorithm": "striped"}, "blocked arrangement"),
    ],
)
def test_an_impossible_policy_says_why(policy_class, fields, reason):
    with pytest.raises(wb.PolicyError, match=reason):
        policy_class(**fields)


def test_policies_at_the_limits_are_accepted():
    assert wb.BlockLoadPolicy(block_threads=45, load_algorithm="transpose").tile_items == 720
    largest = wb.BlockRankPolicy(block_threads=771, items_per_thread=85, scan_algorithm="raking")
    assert largest.tile_items == 65_535

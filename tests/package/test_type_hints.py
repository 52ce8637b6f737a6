"""What mypy makes of a user's script."""

import os
import re
import subprocess
import sys
from enum import Enum
from pathlib import Path

import workbench as wb

SCRIPT = """
import dataclasses
from typing import assert_type

import workbench as wb
import workbench.sort
from workbench.sort import argsort, sort

policy = wb.SortPolicy(strategy="HYBRID", rank_algorithm=wb.RankAlgorithm.ATOMIC)
dataclasses.replace(policy, strategy="ONESWEEP")
wb.sort([2, 1], policy=policy, descending=True)
argsort(sort(workbench.sort([2, 1])))
workbench.sort.argsort([2, 1], descending=True)
wb.scan.inclusive_scan([2, 1])

wb.SortPolicy(strategy=3)  # wrong
wb.SortPolicy(block_threads="many")  # wrong
policy.strategy = "HYBRID"  # wrong
wb.sort([2, 1], descending="yes")  # wrong
workbench.sort.argsort([2, 1], backwards=True)  # wrong
workbench.sort.shuffle([2, 1])  # wrong
"""


def test_mypy_accepts_what_the_manual_shows_and_refuses_mistakes(tmp_path):
    lines = SCRIPT.splitlines() + [f"workbench.sort.{name}" for name in wb.sort.__all__]
    for name in (name for name in wb.__all__ if name.endswith("Policy")):
        for field, value in vars(getattr(wb, name)()).items():
            if isinstance(value, Enum):
                given = f"wb.{name}({field}={value.name!r})"
                lines.append(f"assert_type({given}.{field}, wb.{type(value).__name__})")
    (tmp_path / "script.py").write_text("\n".join(lines))
    checkout = Path(__file__).parents[2]
    options = [
        "--strict",
        "--follow-imports=silent",
        "--no-site-packages",
        f"--cache-dir={checkout}/.mypy_cache/user",
    ]
    printed = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "script.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(checkout), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    ).stdout
    refused = {lines[int(each) - 1] for each in re.findall(r"script.py:(\d+): error", printed)}
    assert refused == {line for line in lines if line.endswith("# wrong")}, printed

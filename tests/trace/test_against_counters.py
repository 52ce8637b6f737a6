"""Today's model beside what ncu counted on an H100."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from workbench.explorer import counters
from workbench.paths import DATA
from workbench.trace import TracingEmulator, steps
from workbench.trace.instructions import Operation
from workbench.trace.model import conflicts

COUNTED = pd.read_csv(DATA / "h100_counters.csv").filter(regex="^(?!modelled)")
CASES = list(zip(counters.checked(), COUNTED.to_dict("records"), strict=True))


def conflicts_as_compiled(trace):
    """Those of the model, less the two differences that docs/memory-model.md describes."""
    total = 0
    for block in range(trace.blocks):
        own = dataclasses.replace(trace, requests=trace.requests[trace.requests["block"] == block])
        for step in (step for step in steps(own) if step.in_shared):
            if "void count(" in step.source.text:
                step.requests["operation"] = Operation.STORE
            if "starts[i] = counter(" not in step.source.text:
                total += conflicts(step.requests).sum()
    return total / trace.blocks


@pytest.mark.parametrize(("case", "counted"), CASES, ids=COUNTED["policy"] + " " + COUNTED["dtype"])
def test_sectors_and_conflicts_are_those_counted(case, counted):
    assert counters.describe(case)["policy"] == counted["policy"]
    emulator, kernel = TracingEmulator(), case.primitive.name
    case.primitive.run_small(emulator, case.policy(), case.workload)
    assert counters.agrees(pd.DataFrame([counted | emulator.columns(kernel)])).all()
    assert conflicts_as_compiled(emulator.trace(kernel)) == counted["counted_excess_passes"]


@pytest.mark.parametrize("error", [0.89, 1.11, np.nan])
def test_sectors_that_are_off_do_not_agree(error):
    sectors = COUNTED.filter(like="sectors").rename(
        columns=lambda name: name.replace("counted", "modelled")
    )
    assert not counters.agrees(COUNTED.join(error * sectors)).any()

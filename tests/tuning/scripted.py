"""A GPU whose times the test makes up."""

from collections import Counter
from types import SimpleNamespace

from workbench.hardware import gpu_model


class ScriptedRunner:
    """Its rows have `cells(policy, times measured before)`. It ends a search after `most`."""

    target = SimpleNamespace(model=gpu_model("h100"))

    def __init__(self, cells, most=150):
        self.cells, self.most = cells, most
        self.measured = Counter()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def rows(self, grid, options, stop=None):
        for each in grid:
            policy = each.policy()
            row = each.cells | {"status": "ok", "noise": 0.002, "gpu": "emulator", "date": "2026"}
            row |= self.cells(policy, self.measured[policy])
            self.measured[policy] += 1
            if stop and len(self.measured) > self.most:
                stop.set()
            yield row

"""The GPU's own counters, which Nsight Compute (ncu) reads while it replays a row's launches."""

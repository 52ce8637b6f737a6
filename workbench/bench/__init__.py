"""Times the sort and the scan beside their peers, in one run on the GPU at hand."""

"""Many rows: the grid, the workers that run it, and the journal that resumes it."""

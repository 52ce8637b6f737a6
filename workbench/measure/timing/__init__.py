"""One row: its verification, and then its time or its trace."""

"""All that knows of CUB: its names for our policies, its headers, and its runs as our peer."""

"""The ways to a matrix, one in each file. A tree of routes mirrors the kernel's tree of parts."""

"""Commands that rebuild the figures in the docs: ``python -m benchmarks.NAME``."""

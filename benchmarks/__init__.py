"""SegCLR-OCT beside a stock MONAI pipeline, on synthetic scans: `python -m benchmarks`."""

"""Times qswap beside its peers. Run `python -m benchmarks [TOPIC ...]`."""

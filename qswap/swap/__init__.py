"""SWAP-test experiments: plan the pairs, run their circuits, and reduce the bits to tallies."""

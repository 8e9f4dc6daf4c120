"""Lets `python -m qswap` stand for `qswap`."""

from qswap.cli import main

main()

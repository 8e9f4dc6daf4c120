"""Each command in a new process."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir

from benchmarks.harness import Row, python

COMMANDS = """
--help
distance haar:100 haar:100 --exact
distance haar:100000 haar:100000 --exact
distance haar:1000 haar:1000 --exact --metric wasserstein
distance cluster:30 circular:30 --shots 1e4 --store run
distance cluster:300 circular:300 --shots 1e5 --save t.npz
distance cluster:3000 circular:3000 --shots 1e6
distance cluster:100 circular:100 --metric wasserstein
status run
resume run
analyze t.npz --k 1
test haar:300 circular:300
hierarchy haar:300 circular:300 --samples
design haar:1000:2
shots cluster:100 circular:100
plan haar:100:2 haar:100:2 --backend fake_fez
check --backend fake_torino
sample brickwork:100:4 --shots 2e4 --out s.npy
learn s.npy
train circular:1000
generate model.npz
"""


def rows() -> Iterator[Row]:
    yield Row.alone("For scale: `import qiskit_aer`", python("-c", "import qiskit_aer"))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for command in COMMANDS.strip().splitlines():
            yield Row.alone(f"`{command}`", python("-m", "qswap", *command.split()))

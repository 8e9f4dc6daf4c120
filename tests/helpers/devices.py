"""Stand-ins for devices."""

import itertools
from contextlib import contextmanager
from pathlib import Path

from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error


class Small(GenericBackendV2):
    """An ideal backend that takes 8 circuits a job, and can be stopped."""

    max_circuits = 8

    def __init__(self, stop=None):
        super().__init__(7, noise_info=False, seed=0)
        self.sizes, self.stop = [], stop

    def run(self, circuits, **options):
        if len(self.sizes) == self.stop:
            self.stop = None
            raise KeyboardInterrupt
        self.sizes.append(len(circuits))
        return super().run(circuits, **options)


def noise(two=0.01, readout=(0.02, 0.06), gate="cx"):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(two, 2), gate)
    up, down = readout
    model.add_all_qubit_readout_error(ReadoutError([[1 - up, up], [down, 1 - down]]))
    return model


class Killed(BaseException):
    """Stands for the end of the process."""


@contextmanager
def stopping_at_write(stop, after, error, monkeypatch):
    """Raise just before or after the file of this number is in place, and at every later one."""
    replace, writes = Path.replace, itertools.count()

    def dying(self, target):
        number = next(writes)
        if number < stop or (after and number == stop):
            replace(self, target)
        if number >= stop:
            raise error

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        yield

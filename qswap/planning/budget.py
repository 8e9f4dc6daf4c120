"""What a task knows of its device, and how that divides a budget of shots."""

from dataclasses import dataclass

from qswap._internal.values import storable

# One shot in this many calibrates a noisy device.
CALIBRATION_PART = 5
# The witness of a sampler that qswap does not control has this many rows. Two fair rows are alike
# at most half the time, so all of them are alike by chance less than once in 10^9.
WITNESS_ROWS = 32
# It runs up to twice over, and gets one shot in this many, which widens an error bar by under 2%.
WITNESS_COPIES = 2
_WITNESS_PART = 32


@storable
@dataclass(frozen=True)
class Conditions:
    """The circumstances under which a task runs.

    Attributes:
        source: The name of what takes the shots.
        noisy: Whether its results need correcting.
        run: A number that differs between any two runs with different shots.
        witnessed: Whether each round must leave room for a witness that shots do not repeat.
        one_round: Whether nothing more can be measured after the first results.
        side_by_side: Whether tests may run on several tiles of a chip.
    """

    source: str
    noisy: bool
    run: int
    witnessed: bool = False
    one_round: bool = False
    side_by_side: bool = False

    @property
    def described(self) -> str:
        """The source, as a result names it."""
        if self.source != "aer":
            return self.source
        return "noisy Aer" if self.noisy else "ideal Aer"

    def usable(self, shots: int) -> int:
        """Return the part of a round's budget that a witness leaves."""
        if not self.witnessed:
            return shots
        needed = witness_shots(shots)
        if shots <= needed:
            raise ValueError(
                f"Checking that {self.source} does not repeat its random numbers takes {needed} "
                f"shots, and the budget is {shots}. Use more shots."
            )
        return shots - needed


def witness_shots(shots: int) -> int:
    """Return the most that the witness of a round of this many shots may take."""
    return max(WITNESS_COPIES * WITNESS_ROWS, shots // _WITNESS_PART)


def calibration_share(shots: int) -> int:
    """Return the part of a budget that calibrates a noisy device."""
    return shots // CALIBRATION_PART


def with_calibration(shots: int) -> int:
    """Return a budget that leaves this many shots for data after its calibration."""
    return shots * CALIBRATION_PART // (CALIBRATION_PART - 1) + 1

"""Reading the data that an estimate saved, whichever scheme took the shots."""

from qswap._internal import storage, values
from qswap.analysis.tally_files import read_tallies
from qswap.schemes.copy_data import CopyData
from qswap.schemes.swap_data import SwapData


def load_tallies(path: storage.PathLike) -> SwapData | CopyData:
    """Read what `estimate.data.save(path)` wrote.

    Args:
        path: The .npz file.

    Returns:
        The tallies of SWAP tests, or the single copies, with their labels, design and calibration.

    Raises:
        ValueError: If the file is damaged, or holds something else.
    """
    with storage.load(path, "tallies") as (facts, arrays):
        if facts.get("test") == CopyData.test:
            return CopyData(**values.decode(facts["fields"], arrays))
        return read_tallies(SwapData, facts, arrays)

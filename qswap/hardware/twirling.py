"""From a scheme's rows to a compiled template's: each is twirled, and its bits are untwirled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.bits import from_columns
from qswap.circuits.frames import Frames
from qswap.hardware.templates import Compiled
from qswap.schemes.batch import Batch, Sweep

# The angles of one round's twirls take up to 2 GB.
MAX_TWIRLED_VALUES = 2**28


def on_templates(batch: Batch, templates: Compiled, rng: np.random.Generator) -> Batch:
    """Give each sweep its compiled template, and each row a twirl if that is twirled."""
    _check_size(batch, templates)
    return batch.with_sweeps([_on(templates[s.template], s, rng) for s in batch.sweeps])


def _on(template: Sweep, sweep: Sweep, rng: np.random.Generator) -> Sweep:
    """Give a compiled template a sweep's rows."""
    if template.routed is None:
        return template.with_rows(replace(sweep.rows, values=sweep.values_for(template.circuit)))
    frames = Frames(template.routed)
    values, flips = frames.rows(sweep.rows.values, rng)
    if template.circuit.num_parameters < frames.num_parameters:
        values = values[:, [parameter.index for parameter in template.circuit.parameters]]
    return template.with_rows(replace(sweep.rows, values=values, flips=flips))


def _check_size(batch: Batch, templates: Compiled) -> None:
    twirled = [sweep for sweep in batch.sweeps if sweep.twirled]
    values = sum(len(s.rows) * templates[s.template].circuit.num_parameters for s in twirled)
    if values > MAX_TWIRLED_VALUES:
        raise ValueError(
            f"Twirling these circuits takes {values:,} angles, and the limit is "
            f"{MAX_TWIRLED_VALUES:,}. Use fewer shots, and add the tallies of several runs; or "
            'use test="bell", or chosen pairs.'
        )


def unflipped(batch: Batch, bits: Sequence[BitArray]) -> list[BitArray]:
    """Undo the flips that twirls gave each row's readout."""
    result = []
    for sweep, own in zip(batch.sweeps, bits, strict=True):
        if sweep.rows.flips is None:
            result.append(own)
            continue
        masks = np.repeat(from_columns(sweep.rows.flips).array, sweep.rows.shots, axis=0)
        result.append(BitArray(own.array ^ masks, own.num_bits))
    return result

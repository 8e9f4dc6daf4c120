"""Counts from elsewhere, under the design that their owner states, unless they contradict it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qswap._internal.arguments import IntArray
from qswap.analysis import chance
from qswap.analysis.blocks import Block
from qswap.analysis.tallies import Tallies, label_counts
from qswap.planning.plans import Design, Pairing
from qswap.planning.population import Population

DESIGNS = ("random", "drawn", "all")

# One check refuses honest counts with at most this chance. No call makes more than 11 checks.
_LOG_FALSE_ALARM = math.log(1e-7)
# A draw may have lost or gained this share of its shots, as when some are discarded.
_RAGGED_SHARE = 0.3

_ASK_FOR_DESIGN = (
    'Say how the pairs were chosen: design="all" if every pair was measured, or design="drawn" if '
    "pairs were drawn by weight and each got several shots. Both need weights= (--design and "
    "--weights on the command line)."
)
_EVEN_NOTE = (
    "Every pair has the same shots, so all states are taken to have equal weights. "
    'design="all" with weights= gives a tighter error bar.'
)


def with_design[Data: Tallies](data: Data, design: str) -> Data:
    """Give tallies of one draw a shot their true design, which is one of `DESIGNS`."""
    if design == "random":
        return _as_random(data)
    as_stated = _as_every_pair if design == "all" else _as_drawn
    return replace(data, blocks={pairing: as_stated(data, pairing) for pairing in data.blocks})


def _as_random[Data: Tallies](data: Data) -> Data:
    """Check that each shot can have drawn its own pair."""
    notes = data.notes
    for pairing, block in data.blocks.items():
        if chance.uneven_pairs(block, pairing.within) < _LOG_FALSE_ALARM:
            raise _not_random(f"In {pairing}, the shots vary more from pair to pair")
        if chance.even_pairs(block, pairing.within) < _LOG_FALSE_ALARM:
            if not all(_is_level(data, each) for each in data.blocks):
                raise _not_random(f"In {pairing}, the shots vary less from pair to pair")
            notes = (*data.notes, _EVEN_NOTE)
        if not data.a.counted:
            _check_weights(data, pairing)
    for pairing in (Pairing.AA, Pairing.BB):
        if {pairing, Pairing.AB} <= set(data.blocks):
            _check_same_shares(data, pairing)
    return replace(data, notes=notes)


def _not_random(cause: str) -> ValueError:
    return ValueError(
        f"{cause} than they could if each shot had drawn its own pair. {_ASK_FOR_DESIGN}"
    )


def _is_level(data: Tallies, pairing: Pairing) -> bool:
    """Say whether all pairs have equal shots, to within one. Counted weights are then equal too."""
    block = data.block(pairing)
    population = Population.of(pairing, data.a, data.b, diagonal=False)
    shots = block.shots[population.weights(block.rows, block.columns) > 0]
    return not _missing(data, pairing) and (not len(shots) or bool(np.ptp(shots) <= 1))


def _check_weights(data: Tallies, pairing: Pairing) -> None:
    """Refuse random pairs that do not follow the weights that were given."""
    block = data.block(pairing)
    if chance.unlike_weights(block, Population.of(pairing, data.a, data.b)) < _LOG_FALSE_ALARM:
        raise ValueError(
            f"In {pairing}, the pairs' shots do not follow the given weights, as they would if "
            f"each shot had drawn its own pair. Check the weights. {_ASK_FOR_DESIGN}"
        )


def _check_same_shares(data: Tallies, within: Pairing) -> None:
    """Refuse an ensemble whose states have other shares against each other than in block ab."""
    across, own = (
        within.pick(*label_counts(replace(data, blocks={each: data.block(each)})))[0]
        for each in (Pairing.AB, within)
    )
    if chance.unlike_shares(across, own) < _LOG_FALSE_ALARM:
        raise _not_random(f"The states' shares of the shots differ more between ab and {within}")


def _as_every_pair(data: Tallies, pairing: Pairing) -> Block:
    """Check that a block lacks no pair, whatever shots each has."""
    block = data.block(pairing)
    missing = _missing(data, pairing)
    if missing and not _is_purities(data, pairing):
        size = Population.of(pairing, data.a, data.b).size
        raise ValueError(
            f'design="all" needs every pair, and {pairing} lacks {missing:,} of {size:,}'
            f"{_about_diagonal(data, pairing)}. If the pairs were drawn by weight, give "
            'design="drawn" (--design on the command line).'
        )
    return replace(block, design=Design.ALL, draws=np.ones_like(block.draws))


def _missing(data: Tallies, pairing: Pairing, diagonal: bool = True) -> int:
    """Count the pairs that need measuring and have no shot."""
    block = data.block(pairing)
    population = Population.of(pairing, data.a, data.b, diagonal)
    return population.size - int(np.count_nonzero(population.weights(block.rows, block.columns)))


def _is_purities(data: Tallies, pairing: Pairing) -> bool:
    """Say whether a block tests just each state against itself, which serves Wasserstein."""
    block = data.block(pairing)
    side, _ = pairing.pick(data.a, data.b)
    is_diagonal = pairing.within and (block.rows == block.columns).all()
    return bool(is_diagonal and np.isin(np.flatnonzero(side.weights), block.rows).all())


def _about_diagonal(data: Tallies, pairing: Pairing) -> str:
    side, _ = pairing.pick(data.a, data.b)
    if pairing.within and not side.pure:
        return " (a mixed state also meets itself)"
    return ""


def _as_drawn(data: Tallies, pairing: Pairing) -> Block:
    """Find from its shots how often each pair was drawn. A block of every pair needs no draws."""
    block = data.block(pairing)
    # Every pair but the diagonal is a plan too, which for mixed states is refused as incomplete.
    leaves_diagonal = (block.rows != block.columns).all()
    if not _missing(data, pairing, diagonal=not leaves_diagonal) or _is_purities(data, pairing):
        return _as_every_pair(data, pairing)
    population = Population.of(pairing, data.a, data.b)
    if _missing(data, pairing) == population.size:
        raise ValueError(f"{pairing} has no pair of two different states that have weight.")
    for draws in _possible_draws(block.shots, population):
        drawn = replace(block, design=Design.DRAWN, draws=draws)
        if chance.unlike_weights(drawn, population) >= _LOG_FALSE_ALARM:
            return drawn
    raise ValueError(
        f'In {pairing}, the pairs and their shots do not follow the given weights, as design="drawn" '
        f"needs{_about_diagonal(data, pairing)}. Each draw must get about the same shots, and a "
        "pair that comes up twice gets them twice. Check weights= (--weights on the command line)."
    )


def _possible_draws(shots: IntArray, population: Population) -> Iterator[IntArray]:
    """Yield the readings of the shots as numbers of draws, the most literal first."""
    single = np.median(shots[shots * (1 - _RAGGED_SHARE) <= shots.min()])
    multiples = shots / single
    yield shots // np.gcd.reduce(shots)
    if abs(multiples - multiples.round()).max() <= _RAGGED_SHARE:
        yield multiples.round().astype(int)
    # Among pairs of equal weight, those that came up at all are a fair sample too.
    has_diagonal = population.within and not population.skip_diagonal
    if not has_diagonal and chance.has_equal_weights(population):
        yield np.ones_like(shots)

"""The classical conditions of a circuit, as parities of its bits."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from qiskit.circuit import ClassicalRegister, Clbit
from qiskit.circuit.classical import expr, types

from qswap.clifford.affine import NotAffine

# A cost limit: a condition is evaluated at every value of its random bits.
_MAX_RANDOM_BITS = 12

_BINARY = {
    "BIT_AND": operator.and_,
    "BIT_OR": operator.or_,
    "BIT_XOR": operator.xor,
    "LOGIC_AND": operator.and_,
    "LOGIC_OR": operator.or_,
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
}


class Condition:
    """A Boolean function of classical bits.

    Args:
        condition: A Qiskit expression, or a bit or register and the value that it must have.

    Attributes:
        bits: The bits that it reads. Bit i of a word is the value of `bits[i]`.
    """

    def __init__(self, condition: Any) -> None:
        self._condition = condition
        if isinstance(condition, tuple):
            target, _ = condition
            self.bits = _bits_of(target)
        else:
            self.bits = _bits_read_by(condition)

    def holds(self, word: int) -> bool:
        """Evaluate the condition."""
        if isinstance(self._condition, tuple):
            return word == int(self._condition[1])
        values = {bit: (word >> place) & 1 for place, bit in enumerate(self.bits)}
        return bool(_evaluate(self._condition, values))

    def flipped_by(self, offset: int, directions: Sequence[int]) -> list[int]:
        """Write the condition as a constant plus a parity, on the words that can occur.

        Args:
            offset: One word that can occur. The constant is the condition's value there.
            directions: A basis of the differences between such words.

        Returns:
            The directions along which the condition changes.

        Raises:
            NotAffine: If it is no such function, or there are too many words to try.
        """
        if len(directions) > _MAX_RANDOM_BITS:
            raise NotAffine(f"a condition reads over {_MAX_RANDOM_BITS} random bits")
        constant = self.holds(offset)
        predicted = {offset: constant}
        flipping = []
        for direction in directions:
            flips = self.holds(offset ^ direction) != constant
            predicted |= {word ^ direction: value != flips for word, value in predicted.items()}
            if flips:
                flipping.append(direction)
        if any(self.holds(word) != value for word, value in predicted.items()):
            raise NotAffine("a condition is no parity of its bits")
        return flipping


def _bits_of(target: Clbit | ClassicalRegister) -> list[Clbit]:
    return [target] if isinstance(target, Clbit) else list(target)


def _bits_read_by(expression: expr.Expr) -> list[Clbit]:
    """List the bits of an expression, each once."""
    targets = [variable.var for variable in expr.iter_vars(expression)]
    if not all(isinstance(target, Clbit | ClassicalRegister) for target in targets):
        raise NotAffine("a condition uses a classical variable")
    return list(dict.fromkeys(bit for target in targets for bit in _bits_of(target)))


def _evaluate(node: Any, values: Mapping[Clbit, int]) -> int:
    """Evaluate a classical expression."""
    if not isinstance(node.type, types.Bool | types.Uint):
        raise NotAffine("a condition uses arithmetic")
    width = getattr(node.type, "width", 1)
    if isinstance(node, expr.Var):
        return sum(values[bit] << place for place, bit in enumerate(_bits_of(node.var)))
    if isinstance(node, expr.Value):
        return int(node.value)
    if isinstance(node, expr.Index):
        return (_evaluate(node.target, values) >> _evaluate(node.index, values)) & 1
    if isinstance(node, expr.Cast):
        value = _evaluate(node.operand, values)
        return value % 2**width if hasattr(node.type, "width") else int(bool(value))
    if isinstance(node, expr.Unary) and node.op.name in ("BIT_NOT", "LOGIC_NOT"):
        return int(~_evaluate(node.operand, values) % 2**width)
    if isinstance(node, expr.Binary) and node.op.name in _BINARY:
        function = _BINARY[node.op.name]
        return int(function(_evaluate(node.left, values), _evaluate(node.right, values)))
    raise NotAffine("a condition uses arithmetic")

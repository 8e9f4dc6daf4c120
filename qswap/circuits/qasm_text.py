"""The OpenQASM of one template for many rows of angles. Qiskit writes it once, with blanks."""

import re
from collections.abc import Callable, Iterator

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression

from qswap._internal.arguments import FloatArray

# Blank i is written as this number plus i. It is no angle, and no multiple of pi.
_FIRST_MARK = 77_000_000.25
_MARK = re.compile(r"\b(77\d{6}\.25)\b")


def bound_texts(
    template: QuantumCircuit, dumps: Callable[[QuantumCircuit], str], values: FloatArray
) -> Iterator[str]:
    """Yield what `dumps` would write of the template, for each row of its parameters' values."""
    marked, blanks = _marked(template)
    escaped = dumps(marked).replace("{", "{{").replace("}", "}}")
    # Strict readers of OpenQASM 2 refuse an exponent without a point, so none is written.
    form = _MARK.sub(lambda mark: f"{{{round(float(mark[1]) - _FIRST_MARK)}:.16f}}", escaped)
    parameters = list(template.parameters)
    columns = {parameter: column for column, parameter in enumerate(parameters)}
    places = [columns.get(blank) for blank in blanks]
    for row in values:
        numbers = row.tolist()
        bindings = dict(zip(parameters, numbers, strict=True)) if None in places else {}
        angles = (
            blank.bind_all(bindings) if place is None else numbers[place]
            for blank, place in zip(blanks, places, strict=True)
        )
        yield form.format(*angles)


def _marked(template: QuantumCircuit) -> tuple[QuantumCircuit, list[ParameterExpression]]:
    """Return the circuit with a mark for each angle that has parameters, and those angles."""
    marked = template.copy()
    marked.global_phase = 0
    blanks: list[ParameterExpression] = []
    for position, instruction in enumerate(template.data):
        if not instruction.is_parameterized():
            continue
        gate = instruction.operation.copy()
        for index, angle in enumerate(gate.params):
            if isinstance(angle, ParameterExpression):
                gate.params[index] = _FIRST_MARK + len(blanks)
                blanks.append(angle)
        marked.data[position] = instruction.replace(operation=gate)
    return marked, blanks

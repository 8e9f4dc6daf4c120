"""The options of IBM's sampler: checking them, and what they mean for the bill."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from qiskit.providers import BackendV2
from qiskit_ibm_runtime.options_models import SamplerOptions

from qswap._internal.arguments import whole
from qswap.execution.backends import stated
from qswap.hardware.machine import Machine
from qswap.schemes.batch import Batch

# IBM's limit on the QPU time of one job.
MAX_SECONDS = 3 * 3600
# These may be given plainly, though IBM keeps them under "execution".
_OF_EXECUTION = ("rep_delay", "init_qubits")
# Options that qswap would have to override, with what to do instead.
_NOT_TAKEN = {
    "default_shots": "Set the function's own shots.",
    "twirling.shots_per_randomization": "It follows from the shots and num_randomizations.",
    "simulator": "It has no effect on a device. To seed a rehearsal, use rng.",
}


def nested(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `options` keyword as SamplerOptions takes it."""
    result = dict(options)
    for name in _OF_EXECUTION:
        if name not in result:
            continue
        execution = result.get("execution", {})
        if not isinstance(execution, Mapping) or name in execution:
            raise ValueError(f"options gives {name} both plainly and under execution. Drop one.")
        result["execution"] = {**execution, name: result.pop(name)}
    if isinstance(result.get("dynamical_decoupling"), bool):
        result["dynamical_decoupling"] = {"enable": result["dynamical_decoupling"]}
    for path, remedy in _NOT_TAKEN.items():
        group, _, name = path.rpartition(".")
        within = result.get(group) if group else result
        if isinstance(within, Mapping) and name in within:
            raise ValueError(f"options cannot set {path}. {remedy}")
    return result


def overlaid(base: SamplerOptions, options: Mapping[str, Any]) -> SamplerOptions:
    """Return a copy of a sampler's options with nested ones laid over them, as IBM validates them."""
    result = base.model_copy(deep=True)
    _assign(result, options, "")
    return result


def _assign(model: Any, options: Mapping[str, Any], prefix: str) -> None:
    for name, value in options.items():
        known = list(type(model).model_fields)
        if name not in known:
            if not prefix:
                known += _OF_EXECUTION
            raise ValueError(
                f"IBM's sampler has no option {prefix}{name}. It has {', '.join(known)}."
            )
        group = getattr(model, name)
        if hasattr(group, "model_dump") and isinstance(value, Mapping):
            _assign(group, value, f"{prefix}{name}.")
            continue
        try:
            setattr(model, name, value)
        except ValueError as error:
            cause = error.errors()[0]["msg"] if hasattr(error, "errors") else error
            raise ValueError(f"The option {prefix}{name} cannot be {value!r}: {cause}.") from None


def machine_under(options: SamplerOptions, machine: Machine, backend: BackendV2) -> Machine:
    """Return a machine with the timing and the caps that options give it, if it can take them."""
    execution = options.execution
    if execution.meas_type != "classified":
        raise ValueError(f'qswap needs bits: meas_type "classified", not {execution.meas_type!r}.')
    pause = machine.pause
    if execution.rep_delay is not None:
        pause = _checked_rep_delay(execution.rep_delay, backend)
    cap = options.max_execution_time
    if cap is None:
        cap = options.environment.max_execution_time
    if cap is not None:
        cap = whole("max_execution_time", cap, 1, MAX_SECONDS)
    has_a_bill = machine.paid or pause is not None  # Plain Aer has none to rehearse.
    return replace(
        machine,
        pause=pause,
        init_qubits=execution.init_qubits,
        longest_cap=MAX_SECONDS if has_a_bill else None,
        chosen_cap=cap,
    )


def _checked_rep_delay(seconds: float, backend: BackendV2) -> float:
    """The client posts any delay, and the service would fail the job only after its wait."""
    if stated(backend, "dynamic_reprate_enabled") is False:
        raise ValueError(f"{backend.name} takes no rep_delay.")
    least, most = stated(backend, "rep_delay_range") or (0, float("inf"))
    if not least <= seconds <= most:
        raise ValueError(
            f"rep_delay on {backend.name} must be from {least:g} to {most:g} s, not {seconds:g}."
        )
    return seconds


def check_circuits(options: SamplerOptions, batch: Batch) -> None:
    """Refuse options that the client would refuse for these circuits, before the run is stored."""
    if not any(sweep.circuit.has_control_flow_op() for sweep in batch.sweeps):
        return
    twirling = options.twirling
    if options.dynamical_decoupling.enable or twirling.enable_gates or twirling.enable_measure:
        raise ValueError(
            "IBM's sampler can neither twirl nor decouple a circuit with control flow. Drop "
            "twirling and dynamical_decoupling from its options."
        )


def options_suffix(options: SamplerOptions) -> str:
    """Return what sets a sampler's results apart from those with default options."""
    harmless = {"default_shots", "environment", "max_execution_time", "simulator"}
    own = options.model_dump(exclude=harmless)
    if own == SamplerOptions().model_dump(exclude=harmless):
        return ""
    return f" with options {hashlib.sha256(repr(own).encode()).hexdigest()[:8]}"

// |1> against |1>: overlap 1.
// The ancilla reads 0 with probability 1.
OPENQASM 2.0;
include "qelib1.inc";
qreg ancilla[1];
qreg a[1];
qreg b[1];
creg outcome[1];
x a[0];
x b[0];
h ancilla[0];
cswap ancilla[0],a[0],b[0];
h ancilla[0];
measure ancilla[0] -> outcome[0];

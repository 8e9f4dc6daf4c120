// A Bell pair against |0>|+>: overlap (1/2)^2 = 1/4.
// The ancilla reads 0 with probability 0.625.
OPENQASM 2.0;
include "qelib1.inc";
qreg ancilla[1];
qreg a[2];
qreg b[2];
creg outcome[1];
h a[0];
cx a[0],a[1];
h b[0];
h ancilla[0];
cswap ancilla[0],a[0],b[0];
cswap ancilla[0],a[1],b[1];
h ancilla[0];
measure ancilla[0] -> outcome[0];

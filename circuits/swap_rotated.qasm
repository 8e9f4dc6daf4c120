// |0> against RY(pi/3)|0>: overlap cos^2(pi/6) = 3/4.
// The ancilla reads 0 with probability 0.875.
OPENQASM 2.0;
include "qelib1.inc";
qreg ancilla[1];
qreg a[1];
qreg b[1];
creg outcome[1];
ry(pi/3) b[0];
h ancilla[0];
cswap ancilla[0],a[0],b[0];
h ancilla[0];
measure ancilla[0] -> outcome[0];

// GHZ against |+++>: overlap (2/sqrt(16))^2 = 1/4.
// The ancilla reads 0 with probability 0.625.
OPENQASM 2.0;
include "qelib1.inc";
qreg ancilla[1];
qreg a[3];
qreg b[3];
creg outcome[1];
h a[0];
cx a[0],a[1];
cx a[1],a[2];
h b;
h ancilla[0];
cswap ancilla[0],a[0],b[0];
cswap ancilla[0],a[1],b[1];
cswap ancilla[0],a[2],b[2];
h ancilla[0];
measure ancilla[0] -> outcome[0];

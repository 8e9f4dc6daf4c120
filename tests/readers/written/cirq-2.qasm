// Generated from Cirq v1.8.0

OPENQASM 2.0;
include "qelib1.inc";


// Qubits: [q(0), q(1), q(2)]
qreg q[3];


h q[0];
h q[1];
h q[2];
t q[1];
sxdg q[1];

// Gate: ISWAP
cx q[0],q[1];
h q[0];
cx q[1],q[0];
s q[0];
cx q[1],q[0];
sdg q[0];
h q[0];
cx q[0],q[1];

// Gate: CCZ
h q[2];
ccx q[0],q[1],q[2];
h q[2];

u3(pi*-0.2, pi*0.8, pi*-0.8) q[0];

// Gate: CZ**0.3
u3(pi*0.5,0,pi*0.4331095432) q[1];
u3(pi*0.5,0,pi*1.9331095432) q[2];
sx q[1];
cx q[1],q[2];
rx(pi*0.35) q[1];
ry(pi*0.5) q[2];
cx q[2],q[1];
sxdg q[2];
s q[2];
cx q[1],q[2];
u3(pi*0.5,pi*0.7168904568,pi*1.0) q[1];
u3(pi*0.5,pi*1.2168904568,pi*1.0) q[2];

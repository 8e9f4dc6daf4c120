OPENQASM 2.0;
include "hqslib1.inc";

qreg q[3];
h q[0];
ry(0.3*pi) q[1];
rx(0.7*pi) q[2];
t q[0];
cx q[0],q[2];
ZZ q[0],q[1];
U1q(0.3*pi,0.2*pi) q[0];
RZZ(0.3*pi) q[0],q[2];
Rxxyyzz(0.1*pi,0.2*pi,0.3*pi) q[1],q[2];

OPENQASM 2.0;
include "qelib1.inc";

gate yyphase (param0) yyphaseq0,yyphaseq1 {
u3(0.0*pi,1.5*pi,0.0*pi) yyphaseq0;
cx yyphaseq1,yyphaseq0;
u3((param0/pi)*pi,0.0*pi,0.0*pi) yyphaseq1;
cx yyphaseq1,yyphaseq0;
u3(0.0*pi,1.5*pi,1.0*pi) yyphaseq0;
}
gate v vq0 {
u3(0.5*pi,1.5*pi,0.5*pi) vq0;
}
gate iswapmax iswapmaxq0,iswapmaxq1 {
u3(0.5*pi,1.5*pi,0.5*pi) iswapmaxq0;
u3(0.5*pi,1.5*pi,0.5*pi) iswapmaxq1;
cx iswapmaxq0,iswapmaxq1;
u3(3.5*pi,1.5*pi,0.5*pi) iswapmaxq0;
u3(0.0*pi,1.5*pi,0.0*pi) iswapmaxq1;
cx iswapmaxq0,iswapmaxq1;
u3(3.5*pi,1.5*pi,0.5*pi) iswapmaxq0;
u3(3.5*pi,1.5*pi,0.5*pi) iswapmaxq1;
}
gate ecr ecrq0,ecrq1 {
u3(1.0*pi,1.5*pi,1.0*pi) ecrq0;
u3(3.5*pi,1.5*pi,0.5*pi) ecrq1;
cx ecrq0,ecrq1;
}
qreg q[3];
h q[0];
ry(0.3*pi) q[1];
rx(0.7*pi) q[2];
t q[0];
cx q[0],q[2];
rxx(0.2*pi) q[0],q[1];
yyphase(0.4*pi) q[1],q[2];
csx q[2],q[0];
v q[1];
iswapmax q[0],q[1];
ecr q[1],q[2];

"""The same states, and the same counts, as many programs write them."""

import io
import json
from collections import Counter

import numpy as np

STATES = np.array([[0.6, -0.8j], [0.5 + 0.5j, 0.5 - 0.5j], [1, 0]])


def saved(array, **options):
    np.savetxt(text := io.StringIO(), array, **options)
    return text.getvalue()


FORMS = {
    "savetxt": saved(STATES),
    "savetxt with commas": saved(STATES, delimiter=","),
    "savetxt with a header": saved(STATES.view(float), header="re0 im0 re1 im1"),
    "print": str(STATES),
    "print in a loop": "\n".join(map(str, STATES)),
    "repr in a loop": "\n".join(map(repr, STATES)),
    "names with brackets": saved(STATES.view(float), header="re[0] im[0] re[1] im[1]", comments=""),
    "weights under a comment": saved(
        np.column_stack([STATES, [1, 1, 1]]), header="amp0 amp1 weight"
    ),
    "pandas with weights": ",0,1,weight\n0,0.6,-0.8j,1\n1,(0.5+0.5j),(0.5-0.5j),1\n2,1,0j,1\n",
    "repr": repr(STATES),
    "list": repr(STATES.tolist()),
    "matlab": "a =\n\n   0.6000 + 0.0000i   0.0000 - 0.8000i\n   0.5000 + 0.5000i   0.5000 - 0.5000i\n   1.0000 + 0.0000i   0.0000 + 0.0000i\n",  # noqa: E501
    "writematrix": "0.6+0i,0-0.8i\n0.5+0.5i,0.5-0.5i\n1+0i,0+0i\n",
    "julia": "3\u00d72 Matrix{ComplexF64}:\n 0.6+0.0im  0.0-0.8im\n 0.5+0.5im  0.5-0.5im\n 1.0+0.0im  0.0+0.0im\n",  # noqa: E501
    "julia's print": "ComplexF64[0.6 + 0.0im 0.0 - 0.8im; 0.5 + 0.5im 0.5 - 0.5im; 1.0 + 0.0im 0.0 + 0.0im]",
    "writedlm": "0.6 + 0.0im\t0.0 - 0.8im\n0.5 + 0.5im\t0.5 - 0.5im\n1.0 + 0.0im\t0.0 + 0.0im\n",
    "pandas": ",0,1\n0,(0.6+0j),-0.8j\n1,(0.5+0.5j),(0.5-0.5j)\n2,(1+0j),0j\n",
    "pandas without an index": "0,1\n(0.6+0j),-0.8j\n(0.5+0.5j),(0.5-0.5j)\n(1+0j),0j\n",
    "parts": "\ufeffname;im_0;im_1;re_0;re_1\r\na;0;-0,8;0,6;0\r\nb;0,5;-0,5;0,5;0,5\r\nc;0;0;1;0\r\n",
    "units": "x,y,z,note\n-,-,-,-\n0,-0.96,-0.28,ok\n0,-1,0,ok\n0,0,1,ok\n",
    "bloch": "z,x,y\n-0.28,0,-0.96\n0,0,-1\n1,0,0\n",
}


COUNTS = {"0001": 3, "0110": 12, "1011": 1}


FILES = {
    "a.json": json.dumps(COUNTS),
    "b.txt": "Counter({'00 01': np.int64(3), '01 10': 12, '10 11': 1})",
    "c.txt": "{1: 0.1875, 6: 0.75, 11: 0.0625}",
    "d.json": '{"0x1": 3, "0x6": 12, "0xb": 1}',
    "e.txt": "# shots\r\n" + "00 01\r\n" * 3 + "01 10\r\n" * 12 + "10 11\r\n\r\n",
    "f.csv": "\ufeffMy run\ncount;bitstring\n3;0001\n10;0110\n1;1011\n2;0110\n;\n",
    "g.csv": "q0,q1,q2,q3\n" + "1,0,0,0\n" * 3 + "0,1,1,0\n" * 12 + "1,1,0,1\n",
    "h.txt": "0001 3\n0110 12\n1011 1\n",
    "k.csv": "syndrome,data\n" + "00,01\n" * 3 + "01,10\n" * 12 + "10,11\n",
    "l.csv": "shot_id,bitstring\n"
    + "".join(f"{i},{s}\n" for i, s in enumerate(Counter(COUNTS).elements())),
    "m.txt": "q0 q1 q2 q3\n" + "1 0 0 0\n" * 3 + "0 1 1 0\n" * 12 + "1 1 0 1\n",
    "n.csv": ",0\n0001,3\n0110,12\n1011,1\n",
    "o.txt": f"counts = defaultdict(<class 'int'>, {COUNTS})",
    "p.txt": "".join(f"{s} 1\n" for s in Counter(COUNTS).elements()),
    "i.csv": "1,3\n110,12\n1011,1\n",
    "j.json": '{"1": 3, "6": 12, "11": 1}',
}

"""How far is a cluster of states from a circle of them? Ask SWAP tests on Aer."""

import qswap as qs

a, b = qs.ensembles.cluster(100, rng=1), qs.ensembles.circular(100, rng=2)
print(f"A: states near |0>     {a}\nB: states on a circle  {b}\n")

measured = qs.estimate_mmd(a, b, k=2, shots=20_000, max_k=6, backend="aer", rng=3)
pairs = measured.data.blocks["ab"]
print(f"The SWAP test of A[{pairs.rows[0]}] against B[{pairs.columns[0]}]:")
print(measured.data.circuit(pairs.rows[0], pairs.columns[0]).draw("text", fold=100))

print("\nAncilla bits measured on Aer (0 comes up with probability (1 + overlap) / 2):")
overlaps = qs.overlaps(a, b)
for i, j in list(zip(pairs.rows, pairs.columns, strict=True))[:500:100]:
    bits = "".join(measured.data.bitstrings(i, j).get_bitstrings())
    print(f"  A[{i:2}] B[{j:2}]  {bits[:12]}  exact overlap {overlaps[i, j]:.2f}")

rows = [(measured.data.mmd(k), qs.mmd(a, b, k)) for k in (1, 2, 3)]
rows.append((qs.estimate_wasserstein(a, b, shots=1_000_000, rng=4), qs.wasserstein(a, b)))
print(f"\n{'':12}{'estimate':>17}{'95% interval':>19}{'exact':>8}{'shots':>11}")
for estimate, exact in rows:
    low, high = estimate.interval()
    print(
        f"{estimate.name:12}{estimate.value:9.3f} ± {estimate.stderr:.3f}"
        f"{low:10.3f} to {high:.3f}{exact:8.3f}{estimate.shots:11,}"
    )
    for note in estimate.notes:
        print(f"  {note}")
print("\nThe three MMD rows are analyses of the same shots.")

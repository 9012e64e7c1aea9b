# The two headline studies of Franssen (2023). For the keys, see docs/reference/configuration.md.
seed: 2023
output: .
include: [thesis.yaml, lectures.yaml, search.yaml]
studies:
  py_coverage:
    title: Pitman-Yor intervals for a probability
    finding: >-
      Plain credible intervals undercover when the truth has many atoms, down to no coverage at
      all; the bias correction restores 95%.
    truths:
      P1: {kind: finite, probabilities: [0.1, 0.1, 0.2, 0.2, 0.3, 0.1]}
      P2: {kind: zipf, exponent: 2}
      P3: {kind: zipf, exponent: 1.5}
    estimand: {kind: probability, at_least: 2}
    methods:
      pitman_yor: {kind: pitman_yor, sigma: 0.5, precision: 1, base: {kind: norm, loc: 1, scale: 1}}
    n: [10, 100, 1000, 10000, 100000]
    replicates: 10000
    report: {kind: py_coverage}

  ebdnn_coverage:
    title: Credible balls of empirical Bayes deep neural networks
    finding: Plain credible balls never cover; inflated by log n they nearly always do.
    truths:
      f1: {kind: cosine_series, phase_power: 1}
      f2: {kind: cosine_series, phase_power: 2}
    methods:
      published: {kind: ebdnn_published}
    n: [1000, 5000, 10000, 50000]
    replicates: 1000
    report: {kind: ebdnn_coverage}

# The ties in a sample: chapters 2 and 4 of Franssen (2023). docs/findings/species.md has the results.
studies:
  py_prior:
    title: The number of species under the Pitman-Yor prior
    finding: >-
      The number of species grows like log n at σ = 0 and like n to the power σ otherwise, and its
      mean follows the exact formula.
    truths:
      σ = 0: {kind: pitman_yor_species, sigma: 0, precision: 1}
      σ = 0.25: {kind: pitman_yor_species, sigma: 0.25, precision: 1}
      σ = 0.5: {kind: pitman_yor_species, sigma: 0.5, precision: 1}
      σ = 0.75: {kind: pitman_yor_species, sigma: 0.75, precision: 1}
    methods:
      count: {kind: species_count}
    n: [10, 100, 1000, 10000, 100000]
    replicates: 2000
    report: {kind: py_prior}

  py_type:
    title: The type σ, its estimator and its posterior
    finding: >-
      The posterior of σ is wider than the spread of its estimator, so the plain interval
      overcovers; shrunk, it is near 95% at M = 0, but at M = 1 it gets there only slowly.
    truths:
      P2: {kind: zipf_species, exponent: 2}
      P3: {kind: zipf_species, exponent: 1.5}
    estimand: {kind: species_type}
    methods:
      M = 0: {kind: type_posterior, precision: 0}
      M = 1: {kind: type_posterior, precision: 1}
    score: {kind: type_normal_distance}
    n: [1000, 10000, 100000, 1000000]
    replicates: 2000
    report: {kind: py_type}

  py_precision:
    title: The fitted precision M
    finding: >-
      The fitted M settles on a limit set by the truth's tail, although its likelihood stays flat.
    truths:
      P2: {kind: zipf_species, exponent: 2}
      P3: {kind: zipf_species, exponent: 1.5}
    estimand: {kind: species_precision, most: 5}
    methods:
      joint maximum: {kind: joint_fit, most: 5}
    n: [100, 1000, 10000, 100000, 1000000, 10000000]
    replicates: 2000
    report: {kind: py_precision}

  py_forensic:
    title: The forensic likelihood ratio for a new profile
    finding: >-
      The ratio grows like n/(1 − σ) with the predicted spread, but at M = 1 it reaches the
      predicted centre only slowly.
    truths:
      P2: {kind: zipf_species, exponent: 2}
      P3: {kind: zipf_species, exponent: 1.5}
    estimand: {kind: match_ratio}
    methods:
      M = 0: {kind: forensic_ratio, precision: 0}
      M = 1: {kind: forensic_ratio, precision: 1}
      M with a prior: {kind: forensic_ratio, precision: bayes, replicates: 500}
    n: [1000, 10000, 100000, 1000000]
    replicates: 1500
    report: {kind: py_forensic}

  py_tail:
    title: The tail index σ₀ under a slowly varying factor
    finding: >-
      The interval for σ covers the tail index of a pure power law. Under a logarithmic tail factor
      it follows σ₀,ₙ, and its coverage of σ₀ falls towards 0 as n grows.
    truths:
      no tail factor: {kind: slowly_varying_species, exponent: 2, log_power: 0}
      tail factor log u: {kind: slowly_varying_species, exponent: 2, log_power: 1}
      tail factor 1/log u: {kind: slowly_varying_species, exponent: 2, log_power: -1}
    methods:
      posterior: {kind: type_interval}
    n: [1000, 10000, 100000, 1000000]
    replicates: 200
    report: {kind: py_tail}

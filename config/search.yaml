# Searches for the worst case and for a repair; docs/findings/search.md says what each one shows.
studies:
  py_worst_case:
    title: The worst case of the corrected Pitman-Yor interval
    finding: >-
      At n = 10, the corrected 95% interval covers as little as 0.46, with σ = 0.9 and a Zipf
      exponent near 2.7. At n = 30 the lowest coverage found is 0.83.
    truths:
      Zipf: {kind: zipf}
    estimand: {kind: probability, at_least: 2}
    methods:
      pitman_yor: {kind: pitman_yor, precision: 1, base: {kind: norm, loc: 1, scale: 1}}
    n: [10, 30]
    search:
      over: {exponent: [1.2, 3], sigma: [0, 0.9]}
      set: corrected
      budget: 15000

  least_enlargement:
    title: The least enlargement that covers a range of truths
    finding: >-
      Under too smooth a prior, adding 0.71 times the contraction rate covers every truth tried,
      up to amplitude 2. The enlargement needed grows with the amplitude.
    truths:
      sequence:
        {kind: gaussian_sequence, dimension: 200, smoothness: 1, grid: {amplitude: [0.25, 0.5, 1, 2]}}
    methods:
      balls: {kind: enlarged_balls, gamma: 2}
    n: [10000]
    search:
      over: {enlargement: [0, 2]}
      target: 0.95
      budget: 20000

# Every kind of the Pitman-Yor family, at the smallest size that runs its code.
studies:
  probability:
    truths:
      P1: &P1 {kind: finite, probabilities: [0.1, 0.1, 0.2, 0.2, 0.3, 0.1]}
      P2: &P2 {kind: zipf, exponent: 2}
    estimand: {kind: probability, at_least: 2}
    methods:
      exact: &exact {kind: pitman_yor, sigma: 0.5, precision: 1, base: {kind: norm, loc: 1, scale: 1}}
      truncated: {<<: *exact, algorithm: truncated, draws: 50}
    n: [10, 100]
    replicates: 3
    report: [{kind: py_coverage}, {kind: py_counterexample}, {kind: py_truncation}]

  fitted_sigma:
    truths:
      P2: *P2
      mixed: {kind: mixed, discrete: *P1, continuous: {kind: norm}, weight: 0.5}
    estimand: {kind: probability, above: 1, at_most: 3}
    methods:
      pitman_yor: {kind: pitman_yor, grid: {sigma: [mle, bayes]}}
    n: [1, 30]
    replicates: 3
    report: [{kind: py_adaptive}, {kind: py_mixed}]

  band:
    truths: {P2: *P2}
    estimand: {kind: distribution_function, points: [1, 2]}
    methods: {exact: {<<: *exact, draws: 50}}
    n: 30
    replicates: 3
    report: {kind: py_band}

  mean:
    truths:
      Poisson: {kind: discrete, distribution: {kind: poisson, mu: 3}}
      gamma: {kind: continuous, distribution: {kind: gamma, a: 2}}
    estimand: {kind: mean}
    methods:
      pitman_yor: {kind: pitman_yor, base: {kind: expon, scale: 2}}
      default: {kind: default_interval}
      t: {kind: t_interval}
      bootstrap-t: {kind: bootstrap_t, resamples: 39}
    n: [10, 20]
    replicates: 3
    report: [{kind: py_mean}, {kind: py_default_mean}]

  default_probability:
    truths:
      waiting: {kind: random_probability, form: mixed}
    estimand: {kind: probability, at_most: 1}
    methods:
      default: {kind: default_interval}
    n: 10
    replicates: 3
    report: {kind: py_default_probability}

  symmetric:
    truths: {P1: *P1}
    estimand: {kind: probability, at_least: 2}
    methods:
      exact: {<<: *exact, shape: symmetric}
      truncated: {<<: *exact, shape: symmetric, algorithm: truncated, draws: 50}
    n: [10, 100]
    replicates: 3
    report: {kind: py_truncation}

  whole_line:
    truths: {P1: *P1, P2: *P2}
    estimand: {kind: distribution_function}
    methods:
      constant: {<<: *exact, draws: 50}
      sd: {<<: *exact, draws: 50, scaling: sd}
    n: 30
    replicates: 3
    score: {kind: first_miss}
    report: {kind: py_band}

  serial:
    truths:
      series: {kind: autoregressive, correlation: 0.8, noise_proportion: 0.1, repeats: 2}
    estimand: {kind: mean}
    methods:
      default: {kind: default_interval}
      independent: {kind: default_interval, independent: true}
    n: [4, 25]
    replicates: 3
    report: {kind: py_serial}

# The further studies of Franssen (2023). Those of chapter 3 are here; docs/findings/pitman-yor.md and
# docs/guide/interval.md say what each one shows.
include: [species.yaml, networks.yaml]
studies:
  py_counterexample:
    title: A credible interval that stays too far to one side
    finding: >-
      With atoms that fall like 1/k², the plain 95% interval's coverage settles at 0.89; the
      corrected one reaches 0.95.
    truths:
      P2: &P2 {kind: zipf, exponent: 2}
    estimand: {kind: probability, above: 1}
    methods:
      pitman_yor: &pitman_yor
        {kind: pitman_yor, sigma: 0.5, precision: 1, base: &base {kind: norm, loc: 1, scale: 1}}
    n: [10, 100, 1000, 10000, 1e5, 1e6]
    replicates: 10000
    report: {kind: py_counterexample}

  py_mean:
    title: Pitman-Yor intervals for the mean
    finding: >-
      For the mean, plain intervals reach their level only if the atoms fall faster than 1/k⁴;
      corrected ones cover 0.94 to 0.96 at n = 10⁹ in each case.
    truths:
      Zipf 3.5: {kind: zipf, exponent: 3.5}
      Zipf 4: {kind: zipf, exponent: 4}
      Zipf 5: {kind: zipf, exponent: 5}
    estimand: {kind: mean}
    methods:
      pitman_yor: *pitman_yor
    n: [1000, 10000, 1e5, 1e6, 1e7, 1e9]
    replicates: 4000
    report: {kind: py_mean}

  py_band:
    title: Simultaneous bands for the whole distribution function
    finding: >-
      Scaled by the posterior sd, a 95% band never holds the whole function. With a constant width
      and the bias correction, it does 0.95 to 0.96 of the time from n = 1,000.
    truths:
      Zipf 3: {kind: zipf, exponent: 3}
      P2: *P2
      P3: &P3 {kind: zipf, exponent: 1.5}
    estimand: {kind: distribution_function}
    methods:
      constant: {<<: *pitman_yor, draws: 199}
      sd: {<<: *pitman_yor, draws: 199, scaling: sd, n: [100, 1000, 10000], replicates: 300}
    n: [10, 100, 1000, 10000]
    replicates: 1000
    score: {kind: first_miss}
    report: {kind: py_band}

  py_adaptive:
    title: Fitting the type does not remove the bias
    finding: >-
      The estimate of σ finds the truth's type, yet plain coverage still falls to 0.78 and 0; the
      correction restores 0.95.
    truths: {P2: *P2, P3: *P3}
    estimand: {kind: probability, at_least: 2}
    methods:
      mle: {kind: pitman_yor, sigma: mle, precision: 1, base: *base}
      bayes: {kind: pitman_yor, sigma: bayes, precision: 1, base: *base}
    n: [100, 1000, 10000, 1e5]
    replicates: 2000
    report: {kind: py_adaptive}

  py_mixed:
    title: A truth with a continuous part
    finding: >-
      With σ above 0 the posterior settles on the wrong value, and a fitted σ goes to 1; only σ = 0
      finds the truth.
    truths:
      half P1, half normal:
        kind: mixed
        discrete: &P1 {kind: finite, probabilities: [0.1, 0.1, 0.2, 0.2, 0.3, 0.1]}
        continuous: {kind: norm}
        weight: 0.5
    estimand: {kind: probability, at_least: 2}
    methods:
      σ = 0: {kind: pitman_yor, sigma: 0, precision: 1, base: *base}
      σ = ½: *pitman_yor
      σ fitted: {kind: pitman_yor, sigma: mle, precision: 1, base: *base}
    n: [10, 100, 1000, 10000, 1e5]
    replicates: 2000
    report: {kind: py_mixed}

  py_truncation:
    title: Four variants of the interval beside the published tables
    finding: >-
      No variant fits every n. The published coverages are closest to an exact symmetric interval at
      small n, and to a truncated symmetric one for large Zipf samples; truncation alone fits worst.
    truths: {P1: *P1, P2: *P2, P3: *P3}
    estimand: {kind: probability, at_least: 2}
    methods:
      exact: *pitman_yor
      # One sampler. Its cost grows with the number of distinct values, so P3 gets fewer replicates.
      truncated: {<<: *pitman_yor, algorithm: truncated, truths: [P1, P2]}
      truncated on P3:
        {<<: *pitman_yor, algorithm: truncated, truths: P3, n: [10, 100, 1000], replicates: 1500}
      truncated on P3 at 10000:
        {<<: *pitman_yor, algorithm: truncated, truths: P3, n: 10000, replicates: 300}
      symmetric: &symmetric {<<: *pitman_yor, shape: symmetric}
      symmetric and truncated: {<<: *symmetric, algorithm: truncated, truths: [P1, P2]}
      symmetric and truncated on P3:
        {<<: *symmetric, algorithm: truncated, truths: P3, n: [10, 100, 1000], replicates: 1500}
      symmetric and truncated on P3 at 10000:
        {<<: *symmetric, algorithm: truncated, truths: P3, n: 10000, replicates: 300}
    n: [10, 100, 1000, 10000, 1e5]
    replicates: 4000
    report: {kind: py_truncation}

  py_default_probability:
    title: The default of credcov interval, for a probability
    finding: >-
      On average over the true probability it covers 0.95, on discrete, continuous and partly
      continuous data.
    truths:
      discrete: {kind: random_probability, form: discrete}
      continuous: {kind: random_probability, form: continuous}
      partly continuous: {kind: random_probability, form: mixed}
    estimand: {kind: probability, at_most: 1}
    methods:
      default: {kind: default_interval}
    n: [10, 30, 200]
    replicates: 10000
    report: {kind: py_default_probability}

  py_default_mean:
    title: The default of credcov interval, for the mean
    finding: >-
      It keeps its level on symmetric data. On skewed data it covers more often than the t interval,
      and from n = 30 more often than the bootstrap-t, by being wider.
    truths:
      normal: {kind: continuous, distribution: {kind: norm}}
      binomial: {kind: discrete, distribution: {kind: binom, n: 20, p: 0.5}}
      binomial or normal:
        kind: mixed
        discrete: {kind: binom, n: 4, p: 0.5}
        continuous: {kind: norm, loc: 2}
        weight: 0.5
      lognormal: {kind: continuous, distribution: {kind: lognorm, s: 1}}
      geometric: {kind: discrete, distribution: {kind: geom, p: 0.3}}
      0 or lognormal:
        kind: mixed
        discrete: {kind: finite, probabilities: [1], values: [0]}
        continuous: {kind: lognorm, s: 1}
        weight: 0.7
    estimand: {kind: mean}
    methods:
      default: {kind: default_interval}
      t: {kind: t_interval}
      bootstrap-t: {kind: bootstrap_t}
    n: [10, 30, 200]
    replicates: 1600
    report: {kind: py_default_mean}

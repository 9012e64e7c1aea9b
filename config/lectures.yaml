# The claims of Kleijn (2018), tested by simulation. docs/findings/lectures.md describes each study, and
# `credcov list` gives the remaining settings of each kind.
studies:
  bvm:
    title: Parametric Bernstein-von Mises
    finding: >-
      Posteriors approach their normal limit like 1/√n, and intervals reach 95% coverage. With the
      wrong variance they stay at 67%.
    truths:
      normal: {kind: normal_sample, mean: 1, sd: 1}
      misspecified: {kind: normal_sample, mean: 1, sd: 2}
      bernoulli: {kind: bernoulli_sample, probability: 0.3}
    methods:
      normal_prior: {kind: conjugate_normal, sd: 1, prior_sd: 0.5, truths: [normal, misspecified]}
      beta_prior: {kind: conjugate_beta, a: 1, b: 1, truths: [bernoulli]}
    score: {kind: bvm_distance}
    n: [10, 30, 100, 300, 1000]
    replicates: 10000
    report: [{kind: bvm}]

  enlarge:
    title: From credible balls to confidence balls
    finding: >-
      Under too smooth a prior, 95% credible balls stop covering. For this one truth, adding half
      the contraction rate repairs them, and doubling the radius does not.
    truths:
      sequence: {kind: gaussian_sequence, dimension: 200, smoothness: 1}
    methods:
      balls: {kind: enlarged_balls, multiples: [0.25, 0.5, 1, 2], grid: {gamma: [0.5, 1, 2]}}
    score: {kind: needed_enlargement}
    n: [100, 10000, 1000000]
    replicates: 20000
    report: [{kind: enlarge}]

  enlarge_amplitude:
    title: Enlarged balls when the truth is larger
    finding: >-
      No fixed enlargement suits every truth: half the rate covers about 60% at 1.3 times the amplitude,
      and the least that covers grows in step with the amplitude.
    truths:
      sequence:
        kind: gaussian_sequence
        dimension: 200
        smoothness: 1
        grid: {amplitude: [0.5, 1, 1.3, 1.6, 2, 3, 4]}
    methods:
      balls: {kind: enlarged_balls, multiples: [0.5, 1], grid: {gamma: [1, 2]}}
    n: [10000, 1000000]
    replicates: 1000
    report: [{kind: enlarge_amplitude}]

  contiguity:
    title: Remote contiguity, and the coverage that it guarantees
    finding: >-
      The local likelihood ratio falls like 1/√n for a normal mean and like exp(−cnεₙ²) in the
      sequence model. It guarantees coverage at credible levels that tend to 1, but not at 95%.
    truths:
      normal: {kind: normal_sample, mean: 1, sd: 1}
      sequence: {kind: gaussian_sequence, dimension: 200, smoothness: 1}
    methods:
      fixed_radius: &normal
        kind: contiguity_normal
        radius: 0.25
        decay: 0
        truths: [normal]
        n: [10, 100, 1000, 10000]
      shrinking_radius: {<<: *normal, radius: 1, decay: 0.5}
      matched: &sequence
        kind: contiguity_sequence
        gamma: 1
        multiple: 1
        level_constant: 2
        truths: [sequence]
        replicates: 500
      too_smooth: {<<: *sequence, gamma: 2, multiple: 0.25, level_constant: 1}
    score: {kind: local_ratio}
    n: [10, 100, 1000, 10000, 100000]
    replicates: 2000
    report: [{kind: contiguity}]

  bisection: # n is the size of each class, so the graph has 2n vertices
    title: Communities in a planted bisection graph
    finding: >-
      Coverage equals the mean posterior mass at every graph size, and balls shrink to one split
      near the threshold of exact recovery.
    truths:
      strong: {kind: planted_bisection, p: 0.9, q: 0.1}
      medium: {kind: planted_bisection, p: 0.6666666666666666, q: 0.3333333333333333}
      weak: {kind: planted_bisection, p: 0.55, q: 0.45}
      sparse: {kind: planted_bisection, q: 0.1, grid: {p: [0.15, 0.2, 0.25, 0.3, 0.4, 0.5]}}
    methods:
      exact:
        kind: bisection_exact
        enlargements: [0, 1, 2]
        truths: [strong, medium, weak]
        n: [4, 6, 8]
      metropolis:
        kind: bisection_metropolis
        chains: 4
        sweeps: 1000
        burn_in: 250
        truths: [sparse]
        n: [32]
        replicates: 150
    score: {kind: bisection_recovery}
    n: [4, 6, 8, 32]
    level: [0.5, 0.95]
    replicates: 4000
    report: [{kind: bisection}]

  bisection_contiguity:
    title: Remote contiguity in graphs with almost no communities
    finding: >-
      The claimed rate holds up to two million vertices, but the theorem's sets can be computed only
      far outside its regime, where they contain every split.
    truths:
      graph: {kind: vanishing_bisection}
      edge_counts: {kind: vanishing_edge_counts}
    methods:
      enumeration:
        kind: contiguity_bisection
        fraction: 0.25
        constant: 2
        truths: [graph]
        n: [4, 6, 8, 10]
        replicates: 200
      jensen:
        kind: contiguity_jensen
        fraction: 0.25
        constant: 2
        truths: [edge_counts]
        n: [4, 10, 100, 1000, 10000, 100000, 1000000]
    score: {kind: local_ratio}
    n: [4, 6, 8, 10, 100, 1000, 10000, 100000, 1000000]
    replicates: 2000
    report: [{kind: bisection_contiguity}]

  eiv:
    title: Errors-in-variables regression
    finding: >-
      At n = 200, modelling the latent covariate raises coverage of the slope from 2.5% to between
      93 and 96%.
    truths:
      line: {kind: noisy_line, slope: 1, noise_sd: 0.5}
      curve: {kind: noisy_sine, period: 4, noise_sd: 0.5}
    methods:
      naive: {kind: eiv_naive, truths: [line]}
      line:
        kind: eiv_line
        grid: {concentration: [1, 10]}
        chains: 2
        sweeps: 600
        burn_in: 100
        truths: [line]
      curve:
        kind: eiv_curve
        concentration: 10
        knots: 13
        reach: 2 # the whole range of the latent covariate
        chains: 2
        sweeps: 1000
        burn_in: 200
        truths: [curve]
        n: [200]
    n: [50, 100, 200]
    replicates: 200
    report: [{kind: eiv}]

  symloc:
    title: The centre of a symmetric density
    finding: >-
      An unknown symmetric error density widens the posterior by only 2 to 5% at n = 800, even
      off the prior's grid, and can halve the t interval.
    truths: # midway between the prior's shifts 0, 0.5, ..., 4
      mixture: {kind: symmetric_mixture, grid: {shift: [0.75, 2.25]}}
    methods:
      gibbs: {kind: symmetric_centre, chains: 2, sweeps: 600, burn_in: 100}
    score: {kind: efficiency_ratio}
    n: [50, 200, 800]
    replicates: 500
    report: [{kind: symloc}]

  boundary:
    title: The endpoint of a support
    finding: >-
      A histogram prior covers an endpoint at over 90% if the density is positive there, and at
      45% (n = 1000) if it falls to zero.
    truths:
      uniform: {kind: unit_support, shape: uniform}
      sloped: {kind: unit_support, shape: sloped}
      beta22: {kind: unit_support, shape: beta22}
    methods:
      flat: {kind: endpoint_bound, bins: 1, max_width: 3}
      histogram: {kind: endpoint_bound, dirichlet: 4, max_width: 3}
    score: {kind: exponential_distance}
    n: [50, 200, 1000]
    replicates: 1000
    report: [{kind: boundary}]

  consistency: # three models, each with its own truths
    title: When posteriors find the truth
    finding: >-
      The tail of a prior's weights decides whether it finds the truth. A heavy wrong base delays
      coverage, and heavy-tailed data do not slow contraction.
    truths:
      geometric: {kind: geometric_counts}
      beta25: {kind: beta_sample, a: 2, b: 5}
      edge: {kind: heavy_tail_logs, exponent: 1}
      interior: {kind: heavy_tail_logs, exponent: 1.5}
    estimand: {kind: cdf_at, point: 0.25} # of beta25
    methods:
      freedman: {kind: freedman_decoy, grid: {weights: [slow, fast]}, truths: [geometric]}
      dirichlet:
        kind: dirichlet_cdf
        grid: {precision: [1, 10, 100]}
        truths: [beta25]
        n: [10, 100, 1000, 10000]
        replicates: 2000
      tails:
        kind: tail_exponent
        largest: 3
        truths: [edge, interior]
        n: [100, 1000, 10000]
        replicates: 2000
    n: [10, 100, 1000, 10000, 100000]
    replicates: 4000
    report: [{kind: consistency}]

  markov:
    title: A Bayes-factor test of fit for a Markov chain
    finding: >-
      By n = 10,000 the Bayes factor decides every case off the boundary correctly. Waiting for
      posterior mass above ½ takes far more data.
    truths: # the hypothesis holds below a stay probability of 0.725
      chain: {kind: sticky_chain, states: 3, grid: {stay: [0.5, 0.575, 0.65, 0.7, 0.725, 0.75, 0.8]}}
    methods:
      bayes_factor:
        kind: markov_fit
        hypothesis: [[0.5, 0.25, 0.25], [0.25, 0.5, 0.25], [0.25, 0.25, 0.5]]
        tolerance: 0.075
        draws: 2000
    n: [100, 1000, 10000]
    replicates: 400
    report: [{kind: markov}]

  dag:
    title: Choosing a graphical model
    finding: >-
      The true class wins in over 99% of samples at n = 5000, without the separation that the theorem
      assumes; before then 95% sets can cover as little as 84%.
    truths:
      chain: {kind: binary_chain, first: 0.8, second: 0.8}
      weak: {kind: binary_chain, first: 0.8, second: 0.55}
      collider: {kind: binary_collider, effect: 0.4}
    methods:
      bdeu: {kind: dag_classes, prior_size: 1}
    score: {kind: true_state}
    n: [50, 200, 1000, 5000]
    replicates: 20000
    report: [{kind: dag}]

  clusters:
    title: The number of mixture components
    finding: >-
      The posterior finds three components in 6% of samples at n = 200 and in 76% at n = 1000. It
      overestimates the number if the truth is outside the prior's support.
    truths:
      one: {kind: normal_clusters, means: [0]}
      two: {kind: normal_clusters, means: [-1.5, 1.5]}
      three: {kind: normal_clusters, means: [-3, 0, 3], weights: [0.3, 0.4, 0.3]}
      off_grid: {kind: normal_clusters, means: [0.25]}
      wrong_kernel: {kind: normal_clusters, means: [0], sd: 1.3}
    methods:
      exact: {kind: cluster_count}
    score: {kind: true_state}
    n: [50, 200, 1000]
    replicates: 500
    report: [{kind: clusters}]

  rational:
    title: Is the bias of a coin rational?
    finding: >-
      Posterior odds recognise 1/3 and 1/√2, but call 1/3 + √2/1000 rational 87% of the time after
      100,000 tosses.
    truths:
      third: {kind: coin_tosses, numerator: 1, denominator: 3}
      irrational: {kind: coin_tosses, root_two: 0.5}
      near_third: {kind: coin_tosses, numerator: 1, denominator: 3, root_two: 0.001}
    methods:
      odds: {kind: rational_odds, denominators: 30}
    score: {kind: rational_exact}
    n: [100, 1000, 10000, 100000, 1000000]
    replicates: 1000
    report: [{kind: rational}]

seed: 2023
studies:
  bvm:
    truths:
      normal: {kind: normal_sample}
      bernoulli: {kind: bernoulli_sample}
    methods:
      normal: {kind: conjugate_normal, truths: [normal]}
      beta: {kind: conjugate_beta, truths: [bernoulli]}
    score: {kind: bvm_distance}
    n: [10, 30]
    replicates: 5
    report: {kind: bvm}
  enlarge:
    truths:
      sequence: {kind: gaussian_sequence, dimension: 50}
    methods:
      balls: {kind: enlarged_balls, multiples: [0.5]}
    score: {kind: needed_enlargement}
    n: [10000]
    replicates: 5
    report: {kind: enlarge}
  bisection:
    truths:
      planted: {kind: planted_bisection, p: 0.7, q: 0.2}
    methods:
      exact: {kind: bisection_exact}
      metropolis: {kind: bisection_metropolis, sweeps: 40, burn_in: 10}
    score: {kind: bisection_recovery}
    n: [3, 4]
    replicates: 5
    report: {kind: bisection}
  eiv:
    truths:
      line: {kind: noisy_line}
      curve: {kind: noisy_sine}
    methods:
      naive: {kind: eiv_naive, truths: [line]}
      line: {kind: eiv_line, sweeps: 40, burn_in: 10, truths: [line]}
      curve: {kind: eiv_curve, sweeps: 40, burn_in: 10, truths: [curve]}
    n: [30]
    replicates: 5
    report: {kind: eiv}
  symloc:
    truths:
      mixture: {kind: symmetric_mixture, shift: 2}
    methods:
      gibbs: {kind: symmetric_centre, sweeps: 40, burn_in: 10}
    score: {kind: efficiency_ratio}
    n: [30]
    replicates: 5
    report: {kind: symloc}
  boundary:
    truths:
      support: {kind: unit_support, grid: {shape: [uniform, sloped, beta22]}}
    methods:
      histogram: {kind: endpoint_bound, cells: 20}
    score: {kind: exponential_distance}
    n: [30]
    replicates: 5
    report: {kind: boundary}
  consistency:
    truths:
      geometric: {kind: geometric_counts}
      beta: {kind: beta_sample}
      heavy: {kind: heavy_tail_logs, exponent: 1.5}
    estimand: {kind: cdf_at, point: 0.25}
    methods:
      freedman: {kind: freedman_decoy, weights: slow, truths: [geometric]}
      dirichlet: {kind: dirichlet_cdf, truths: [beta]}
      tails: {kind: tail_exponent, truths: [heavy]}
    n: [10, 100]
    replicates: 5
    report: {kind: consistency}
  markov:
    truths:
      chain: {kind: sticky_chain, states: 2, grid: {stay: [0.7, 0.95]}}
    methods:
      fit:
        kind: markov_fit
        hypothesis: [[0.7, 0.3], [0.3, 0.7]]
        tolerance: 0.1
        draws: 500
        prior_draws: 10000
    n: [100]
    replicates: 5
    report: {kind: markov}
  dag:
    truths:
      chain: {kind: binary_chain}
      collider: {kind: binary_collider}
    methods:
      bdeu: {kind: dag_classes}
    score: {kind: true_state}
    n: [50]
    replicates: 5
    report: {kind: dag}
  clusters:
    truths:
      two: {kind: normal_clusters, means: [-1.5, 1.5]}
    methods:
      exact: {kind: cluster_count}
    score: {kind: true_state}
    n: [50]
    replicates: 5
    report: {kind: clusters}
  rational:
    truths:
      third: {kind: coin_tosses, numerator: 1, denominator: 3}
    methods:
      odds: {kind: rational_odds}
    score: {kind: rational_exact}
    n: [100, 1000]
    replicates: 5
    report: {kind: rational}
  enlarge_amplitude:
    truths:
      sequence: {kind: gaussian_sequence, dimension: 50, grid: {amplitude: [0, 2]}}
    methods:
      balls: {kind: enlarged_balls, multiples: [0.5]}
      single: {kind: enlarged_balls, enlargement: 0.3}
    n: [1000]
    replicates: 5
    report: [{kind: enlarge_amplitude}]
  contiguity:
    truths:
      normal: {kind: normal_sample}
      sequence: {kind: gaussian_sequence, dimension: 50}
    methods:
      normal: {kind: contiguity_normal, truths: [normal]}
      sequence: {kind: contiguity_sequence, truths: [sequence]}
    score: {kind: local_ratio}
    n: [10, 100]
    replicates: 5
    report: {kind: contiguity}
  bisection_contiguity:
    truths:
      graph: {kind: vanishing_bisection}
      edge_counts: {kind: vanishing_edge_counts}
    methods:
      enumeration: {kind: contiguity_bisection, truths: [graph]}
      jensen: {kind: contiguity_jensen, truths: [edge_counts]}
    score: {kind: local_ratio}
    n: [4, 6]
    replicates: 5
    report: {kind: bisection_contiguity}

seed: 2023
studies:
  py_prior:
    truths:
      process: {kind: pitman_yor_species, grid: {sigma: [0, 0.5]}}
    methods:
      count: {kind: species_count}
    n: [1, 100]
    replicates: 20
    report: {kind: py_prior}

  py_type:
    truths:
      P2: {kind: zipf_species, exponent: 2}
    estimand: {kind: species_type}
    methods:
      posterior: {kind: type_posterior, precision: 0}
    score: {kind: type_normal_distance}
    n: [10, 1000]
    replicates: 20
    report: {kind: py_type}

  py_precision:
    truths:
      P2: {kind: zipf_species, exponent: 2}
    estimand: {kind: species_precision}
    methods:
      joint: {kind: joint_fit}
    n: [100, 1000]
    replicates: 20
    report: {kind: py_precision}

  py_forensic:
    truths:
      P3: {kind: zipf_species, exponent: 1.5}
    estimand: {kind: match_ratio}
    methods:
      ratio: {kind: forensic_ratio, grid: {precision: [1, bayes]}}
    n: [1000]
    replicates: 20
    report: {kind: py_forensic}

  py_tail:
    truths:
      log: {kind: slowly_varying_species, log_power: 1}
    methods:
      posterior: {kind: type_interval}
    n: [100, 1000]
    replicates: 5
    report: {kind: py_tail}

  species_forecast:
    truths:
      finite: {kind: finite_community, gamma_shape: 1, ratios: [1]}
      Zipf: {kind: power_law_community, ratios: [1]}
    methods:
      default: {kind: species_forecast}
      model: {kind: pitman_yor_forecast, replicates: 3}
    n: [200]
    replicates: 10
    report: {kind: species_forecast}

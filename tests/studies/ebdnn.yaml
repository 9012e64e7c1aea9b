seed: 2023
studies:
  ebdnn_coverage:
    truths:
      f1: {kind: cosine_series, phase_power: 1}
      uneven: {kind: cosine_series, phase_power: 2, noise_ratio: 3, noise_df: 5, design: [2, 1]}
    methods:
      published: {kind: ebdnn_published}
    n: [100, 1000]
    replicates: 5
    report: [{kind: ebdnn_coverage, figure_n: [100, 1000]}]
  ebdnn_repairs:
    truths:
      f1: {kind: cosine_series, phase_power: 1}
    methods:
      orthonormal: {kind: ebdnn_published, orthonormal: true}
      bootstrap: {kind: network_bootstrap, members: 3}
      ensemble: {kind: network_ensemble, members: 3}
    n: [100, 400]
    replicates: 3
    score: {kind: span_distance}
    report: {kind: ebdnn_repairs}

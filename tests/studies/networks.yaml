seed: 2023
studies:
  ebdnn_calibrated:
    truths:
      bump: {kind: regression, shape: bump, noise_ratio: 3, noise_df: 5, design: [2, 1]}
      surface: {kind: regression, shape: surface}
    methods:
      calibrated: {kind: ebdnn}
      Gaussian process: {kind: gaussian_process}
      published: {kind: ebdnn_published}
    n: [100]
    replicates: 2
    score: {kind: band_shares}
    report: {kind: ebdnn_calibrated}
  ebdnn_noise:
    truths:
      serial: {kind: correlated_regression, shape: sine, autocorrelation: 0.5}
      grouped:
        {kind: correlated_regression, shape: sine, readings: 4, grouped: true, correlated_fraction: 0.5}
      binary: {kind: binary_regression, shape: sine}
    methods:
      calibrated: {kind: ebdnn}
    n: [60]
    replicates: 2
    score: {kind: band_shares}
    report: {kind: ebdnn_calibrated}
  ebdnn_rates:
    truths:
      line: {kind: sobolev_series, smoothness: 3}
      square: {kind: sobolev_series, smoothness: 1.5, dimension: 2}
    methods:
      splines: {kind: spline_network}
    n: [100, 400]
    replicates: 2
    report: {kind: ebdnn_rates}
  ebdnn_constructions:
    truths:
      network: {kind: network_target, grid: {target: [parabola, product, splines]}}
    methods:
      constructed: {kind: constructed_network, grid: {m: [1, 3]}}
    n: [100]
    replicates: 1
    score: {kind: largest_error}
    report: {kind: ebdnn_constructions}

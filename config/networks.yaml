# The calibrated EBDNN, and the networks that Franssen (2023) constructs; see docs/findings/networks.md.
studies:
  ebdnn_constructions:
    title: ReLU networks for products and B-splines
    finding: >-
      Each further sawtooth divides the error by four, so size grows like log(1/error); the bound
      2⁻ᵐ of the thesis holds with room to spare.
    truths:
      x(1 − x): {kind: network_target, target: parabola}
      xy: {kind: network_target, target: product}
      6 quadratic splines: {kind: network_target, target: splines, order: 3}
      7 cubic splines: {kind: network_target, target: splines, order: 4}
      49 bicubic splines: {kind: network_target, target: splines, order: 4, dimension: 2}
    methods:
      network: {kind: constructed_network, grid: {m: [1, 2, 4, 6, 8, 10, 12]}}
    n: [5000]
    replicates: 1
    score: {kind: largest_error}
    report: {kind: ebdnn_constructions}

  ebdnn_rates:
    title: Contraction rates on a spline network
    finding: >-
      With the smoothness known, error and radius shrink at about the minimax rate. Plain balls
      cover 78 to 98% of the time, and √log n is inflation enough.
    truths:
      β = 1, d = 1: {kind: sobolev_series, smoothness: 1}
      β = 2, d = 1: {kind: sobolev_series, smoothness: 2}
      β = 1.5, d = 2: {kind: sobolev_series, smoothness: 1.5, dimension: 2}
      β = 2, d = 2: {kind: sobolev_series, smoothness: 2, dimension: 2}
    methods:
      one input:
        {kind: spline_network, truths: ["β = 1, d = 1", "β = 2, d = 1"]}
      two inputs:
        kind: spline_network
        truths: ["β = 1.5, d = 2", "β = 2, d = 2"]
        n: [100, 400, 1600, 6400, 25600]
        replicates: 40
    n: [100, 400, 1600, 6400, 25600, 102400]
    replicates: 200
    report: {kind: ebdnn_rates}

  ebdnn_calibrated:
    title: An EBDNN that covers without inflation
    finding: >-
      With no inflation, its ball and its band cover each truth in at least 28 of 30 replicates, at
      about a Gaussian process's error. These truths were used in its design.
    truths:
      f1: {kind: cosine_series, phase_power: 1}
      f2: {kind: cosine_series, phase_power: 2}
      wave: {kind: regression, shape: wave}
      bump: {kind: regression, shape: bump}
      step: {kind: regression, shape: step}
      surface: {kind: regression, shape: surface}
      Friedman: {kind: regression, shape: friedman}
    methods:
      calibrated: {kind: ebdnn}
      Matérn 3/2: {kind: gaussian_process, smoothness: 3/2, replicates: 8}
      published: {kind: ebdnn_published, replicates: 8, truths: [f1, f2, wave, bump, step]}
    n: [1000]
    replicates: 30
    score: {kind: band_shares}
    report: {kind: ebdnn_calibrated}

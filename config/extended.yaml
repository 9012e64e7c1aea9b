# Runs too long for the default; docs/findings/regression.md and docs/guide/interval.md describe them.
# Cells that they share with networks.yaml are computed once.
seed: 2023
studies:
  ebdnn_repairs:
    title: What repairs the published EBDNN
    finding: >-
      Gram-Schmidt raises the plain ball's coverage from 0 to between 10 and 61%, and with ten times
      the training to between 66 and 88%. A bootstrap or ensemble of networks covers from 0 to 93%.
    truths:
      f1: {kind: cosine_series, phase_power: 1}
      f2: {kind: cosine_series, phase_power: 2}
    methods:
      published: {kind: ebdnn_published}
      Gram-Schmidt: {kind: ebdnn_published, orthonormal: true}
      Gram-Schmidt and 70 epochs:
        {kind: ebdnn_published, orthonormal: true, epochs: 70, n: [1000, 5000]}
      bootstrap of 20 networks: {kind: network_bootstrap, n: [1000, 5000], replicates: 30}
      ensemble of 20 networks: {kind: network_ensemble, n: [1000, 5000], replicates: 30}
    n: [1000, 5000, 20000]
    replicates: 100
    score: {kind: span_distance}
    report: {kind: ebdnn_repairs}

  ebdnn_held_out:
    title: The calibrated EBDNN on truths that played no part in its design
    finding: >-
      The ball covers in 592 of 600 replicates and the band in 583. The band's lowest coverage is
      88%, on a jump in one of two inputs at n = 150.
    truths:
      tariff: {kind: regression, shape: tariff, noise_sd: 0.5}
      square wave: {kind: regression, shape: square_wave, noise_sd: 0.8, noise_ratio: 2}
      pulse: {kind: regression, shape: pulse, noise_sd: 0.6, noise_df: 5}
      seasonal:
        {kind: correlated_regression, shape: seasonal, noise_sd: 0.6, autocorrelation: 0.8, correlated_fraction: 0.7}
      terrace: {kind: regression, shape: terrace, noise_sd: 0.5}
    methods:
      calibrated: &calibrated {kind: ebdnn}
    n: [150, 600]
    replicates: 60
    score: &score {kind: band_shares}
    report: &report {kind: ebdnn_calibrated}

  ebdnn_calibrated_series:
    title: The calibrated EBDNN on the truths and sample sizes of the thesis
    finding: >-
      Both sets cover at least 93% of the time, with 42% of the published error. The radius is 1.6
      to 2.6 times the published one, and 17 to 30% of that radius × log n.
    truths:
      f1: &f1 {kind: cosine_series, phase_power: 1}
      f2: &f2 {kind: cosine_series, phase_power: 2}
    methods:
      calibrated: *calibrated
    n: [1000, 5000, 10000, 50000]
    replicates: 30
    score: *score
    report: *report

  ebdnn_calibrated_shapes:
    title: The calibrated EBDNN on sharp features, uneven noise and several inputs
    finding: >-
      On ten continuous truths at n = 100 and 1000, the ball covers at least 97% of the time and
      the band at least 93%.
    truths:
      wave: {kind: regression, shape: wave}
      bump: &bump {kind: regression, shape: bump}
      surface: {kind: regression, shape: surface}
      Friedman: {kind: regression, shape: friedman}
      ramp: {kind: regression, shape: ramp, noise_sd: 0.5}
      peaks: {kind: regression, shape: peaks, noise_df: 3}
      chirp: &chirp {kind: regression, shape: chirp, noise_ratio: 6}
      Franke:
        {kind: regression, shape: franke, noise_sd: 0.5, noise_ratio: 3, noise_df: 5, design: [1.5, 1]}
      Ishigami: {kind: regression, shape: ishigami}
      cusp: {kind: regression, shape: cusp, noise_sd: 0.5, noise_df: 4}
    methods:
      calibrated: *calibrated
    n: [100, 1000]
    replicates: 30
    score: *score
    report: *report

  ebdnn_jumps:
    title: The calibrated EBDNN on jumps and on Doppler's function
    finding: >-
      The ball covers at least 96% of the time and the band at least 97%, except that the band
      covers a jump of two noise sds against a slope 84% of the time at n = 200.
    truths:
      step: &step {kind: regression, shape: step}
      stairs: {kind: regression, shape: stairs, noise_sd: 0.5}
      HeaviSine: {kind: regression, shape: heavisine, noise_sd: 0.5}
      sawtooth: {kind: regression, shape: sawtooth, noise_sd: 0.7}
      box: {kind: regression, shape: box, noise_sd: 0.5}
      small step: {kind: regression, shape: small_step, noise_sd: 0.5}
      Doppler: {kind: regression, shape: doppler}
    methods:
      calibrated: {kind: ebdnn, truths: [step, stairs, HeaviSine, sawtooth, box, small step], n: [200]}
      calibrated, more rows:
        {kind: ebdnn, truths: [step, HeaviSine, sawtooth, small step], n: [1000], replicates: 60}
      calibrated, Doppler: {kind: ebdnn, truths: [Doppler], n: [2000], replicates: 15}
    n: [200, 1000, 2000]
    replicates: 100
    score: *score
    report: *report

  ebdnn_noise:
    title: The calibrated EBDNN under dependent and binary noise
    finding: >-
      The ball covers at least 96% of the time and the band at least 92%, under AR(1) noise with
      or without independent noise, repeated readings and groups.
    truths:
      AR(0.7): &ar {kind: correlated_regression, shape: sine, noise_sd: 0.5, autocorrelation: 0.7}
      AR(0.9): {<<: *ar, autocorrelation: 0.9}
      half AR(0.9): {<<: *ar, autocorrelation: 0.9, correlated_fraction: 0.5}
      three readings: {<<: *ar, autocorrelation: 0, readings: 3, correlated_fraction: 0.8}
      pasted twice: {<<: *ar, autocorrelation: 0, readings: 2}
      subjects' curves:
        {<<: *ar, autocorrelation: 0, readings: 10, correlated_fraction: 0.8, grouped: true}
      binary: {kind: binary_regression, shape: sine, amplitude: 3}
    methods:
      calibrated:
        kind: ebdnn
        truths: [AR(0.7), AR(0.9), three readings, pasted twice, subjects' curves, binary]
        replicates: 60
      calibrated, more replicates: {kind: ebdnn, truths: [half AR(0.9)]}
    n: [400]
    replicates: 100
    score: *score
    report: *report

  ebdnn_ablation:
    title: What each part of the calibrated EBDNN buys
    finding: >-
      Undersmoothing, local features, the allowance for undetected ones and each model of the noise
      buy coverage where they apply; trained units buy accuracy on a ridge.
    truths:
      f1: *f1
      f2: *f2
      step: *step
      chirp: *chirp
      AR(0.7): *ar
      ridge: {kind: regression, shape: ridge}
      HeaviSine: {kind: regression, shape: heavisine}
      Gu-Wahba: {kind: regression, shape: gu_wahba, noise_sd: 2}
    methods:
      calibrated: *calibrated
      no undersmoothing: {kind: ebdnn, undersmoothing: false, truths: [f1, f2]}
      no undetected features: {kind: ebdnn, undetected_features: false, truths: [HeaviSine, Gu-Wahba]}
      no local features: {kind: ebdnn, local_features: false, truths: [step]}
      constant noise: {kind: ebdnn, varying_noise: false, truths: [chirp]}
      independent noise: {kind: ebdnn, dependent_noise: false, truths: [AR(0.7)]}
      no trained units: {kind: ebdnn, trained_units: false, truths: [ridge]}
    n: [400]
    replicates: 20
    score: *score
    report: *report

  py_serial_mean:
    title: The default of credcov interval for the mean, on serially correlated rows
    finding: >-
      On AR(1) rows with ρ = 0.8 it covers 0.93 to 0.99, against about 0.5 if they are taken as
      independent. It undercovers when a short series hides a slow component under noise.
    truths: &series
      independent: {kind: autoregressive, correlation: 0}
      AR(1), ρ = 0.3: {kind: autoregressive, correlation: 0.3}
      AR(1), ρ = 0.8: {kind: autoregressive, correlation: 0.8}
      lognormal, ρ = 0.8: {kind: autoregressive, correlation: 0.8, distribution: {kind: lognorm, s: 1}}
      ρ = 0.9 under 75% noise: {kind: autoregressive, correlation: 0.9, noise_proportion: 0.75}
      each value 5 times: {kind: autoregressive, correlation: 0, repeats: 5}
    estimand: {kind: mean}
    methods: &allowances
      default: {kind: default_interval}
      with --independent: {kind: default_interval, independent: true, replicates: 200}
    n: [30, 100, 1000]
    replicates: 400
    report: {kind: py_serial}

  py_serial_probability:
    title: The default of credcov interval for a probability, on serially correlated rows
    finding: >-
      On AR(1) rows with ρ = 0.8 it covers at least 0.96, against about 0.56 if they are taken as
      independent. It undercovers when a short series hides a slow component under noise.
    truths: *series
    estimand: {kind: probability, above: 1}
    methods: *allowances
    n: [30, 100, 1000]
    replicates: 400
    report: {kind: py_serial}

  # docs/findings/species.md describes the next two.
  species_forecast:
    title: Forecasts of new species, with and without the Pitman-Yor model
    finding: >-
      The default limits keep their level in finite and power-law communities alike. Those of the
      Pitman-Yor model hold under a power law, but cover as little as 0% in finite communities.
    truths:
      2 dominant and 200 rare species:
        {kind: finite_community, species_count: 202, dominant_count: 2, dominant_weight: 433}
      200 equal species: {kind: finite_community, species_count: 200}
      300 lognormal species: {kind: finite_community, species_count: 300, log_sd: 1}
      1,000 species with weights 1/k: {kind: finite_community, species_count: 1000, exponent: 1}
      100 common and 100,000 rare species:
        {kind: finite_community, species_count: 100100, dominant_count: 100, dominant_weight: 10000}
      power law, exponent 1.1: {kind: power_law_community, exponent: 1.1}
      power law, exponent 1.5: {kind: power_law_community, exponent: 1.5}
      power law, exponent 3: {kind: power_law_community, exponent: 3}
    methods: &species_methods
      default: {kind: species_forecast}
      Pitman-Yor model: {kind: pitman_yor_forecast, replicates: 40}
    n: [500, 5000]
    replicates: 1000
    report: {kind: species_forecast}

  species_held_out:
    title: Forecasts of new species in communities chosen after the defaults were fixed
    finding: >-
      The default limits cover at least 94.5% of the time in all three; the model's never cover the
      broken stick at n = 3,000.
    truths:
      broken stick, 800 species: {kind: finite_community, species_count: 800, gamma_shape: 1}
      geometric series, 400 species: {kind: finite_community, species_count: 400, decay: 0.04}
      Zipf-Mandelbrot, 20,000 species:
        {kind: finite_community, species_count: 20000, exponent: 1.8, offset: 50}
    methods: *species_methods
    n: [300, 3000]
    replicates: 1000
    report: {kind: species_forecast}

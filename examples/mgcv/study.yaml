# A method in R: mgcv's additive models beside the calibrated EBDNN. Rscript must be on the PATH.
studies:
  mgcv:
    truths:
      line: {kind: regression, shape: line}
      Gu-Wahba: {kind: regression, shape: gu_wahba, noise_sd: 2}
      sine and bump: {kind: regression, shape: sine_bump, noise_sd: 0.3}
      four inputs: {kind: regression, shape: additive, noise_sd: 2}
    methods:
      credcov: {kind: ebdnn, truths: [Gu-Wahba, sine and bump, four inputs], n: [400]}
      mgcv: &mgcv
        function: "methods.py:fit_mgcv"
        depends_on: [gam.R]
        basis_size: 40
        n: [400]
        replicates: 8
        truths: [Gu-Wahba, sine and bump]
      mgcv, four inputs: {<<: *mgcv, basis_size: 15, truths: [four inputs]}
      credcov, line: {kind: ebdnn, truths: [line], n: [200]}
      mgcv, line: {<<: *mgcv, truths: [line], n: [200]}
    n: [200, 400]
    replicates: 30
    report: {kind: ebdnn_calibrated}

# Is each fit of the eight schools model calibrated, and does it cover? Run: credcov run study.yaml
studies:
  eight_schools:
    truths:
      prior:
        kind: numpyro_prior
        model: "model.py:centred"
        inputs: "model.py:get_inputs"
        observed: [y]
      tau = 1:
        kind: numpyro_prior
        model: "model.py:centred"
        inputs: "model.py:get_inputs"
        observed: [y]
        fixed: {tau: 1}
      tau = 15:
        kind: numpyro_prior
        model: "model.py:centred"
        inputs: "model.py:get_inputs"
        observed: [y]
        fixed: {tau: 15}
    methods:
      centred: {kind: numpyro_nuts, model: "model.py:centred"}
      non-centred: {kind: numpyro_nuts, model: "model.py:non_centred"}
      mean-field: {kind: numpyro_svi, model: "model.py:non_centred"}
    n: 8
    replicates: 500

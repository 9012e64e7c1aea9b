# Do intervals for a mean keep their level on skewed data? Run: credcov run study.yaml
studies:
  skewed_mean:
    truths:
      lognormal: {function: "mine.py:draw_lognormal", grid: {sigma: [0.5, 1.0]}}
    methods:
      t: {function: "mine.py:fit_t_interval"}
      bootstrap: {function: "mine.py:fit_bootstrap_t", resamples: 999}
    n: [10, 30, 100]
    replicates: 2000

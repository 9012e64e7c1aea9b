# A factorial study with no report function. It needs statsmodels.
studies:
  robust_errors:
    title: Intervals for regression coefficients under heteroscedasticity
    truths:
      linear:
        function: "regression.py:draw_regression"
        grid: {errors: [normal, t₃], heteroscedasticity: [0, 0.5], correlation: [0, 0.7]}
    methods:
      OLS: {function: "regression.py:fit_least_squares", covariance: nonrobust}
      HC0: {function: "regression.py:fit_least_squares", covariance: HC0}
      HC3: {function: "regression.py:fit_least_squares", covariance: HC3}
      Huber: {function: "regression.py:fit_huber"}
    n: [25, 100]
    replicates: 1000

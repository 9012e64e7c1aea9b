# Intervals for a binomial proportion. docs/guide/tutorial.md goes through this example.
studies:
  binomial:
    truths:
      coin: {function: "intervals.py:draw_tosses", grid: {p: {from: 0.01, to: 0.5, by: 0.01}}}
    methods:
      Wald: {function: "intervals.py:fit_wald"}
      Wilson: {function: "intervals.py:fit_wilson"}
      Jeffreys: {function: "intervals.py:fit_jeffreys"}
    n: [20, 100]
    replicates: 2000
    report: {function: "exact.py:compare_with_exact"}

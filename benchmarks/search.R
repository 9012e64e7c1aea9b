# Rscript search.R RUN_COUNT default|tuned: SimSolve's n at which mean ± 1.96 sd/√n covers 0.94.
# Prints one line per run: the estimate, its limits, the replicates used and the CPU seconds.
suppressMessages(library(SimDesign))
arguments <- commandArgs(trailingOnly = TRUE)
run_count <- as.integer(arguments[1])
# Few, large iterations spread SimSolve's fixed cost per iteration over more replicates.
options <- list(default = list(), tuned = list(maxiter = 35L, replications = list(
  burnin.iter = 10L, burnin.reps = 1000L, increase.by = 500L, max.reps = 4000L,
  min.total.reps = 90000L
)))[[arguments[2]]]
z <- qnorm(0.975)

generate <- function(condition, fixed_objects) rnorm(condition$n)
analyse <- function(condition, dat, fixed_objects) {
  n <- length(dat)
  centre <- sum(dat) / n
  c(covered = as.numeric(centre^2 <= z^2 * sum((dat - centre)^2) / (n * (n - 1))))
}
summarise <- function(condition, results, fixed_objects) c(coverage = mean(unlist(results)))

for (seed in seq_len(run_count)) {
  set.seed(seed)
  seconds <- system.time(result <- do.call(SimSolve, c(options, list(
    createDesign(n = NA), interval = c(5, 200), b = 0.94, generate, analyse, summarise,
    verbose = FALSE, save = FALSE, resume = FALSE, check.interval = FALSE
  ))))
  root <- summary(result)
  cat(result$n, root$predCIs_root, root$total.replications, sum(seconds[1:2]), "\n")
}

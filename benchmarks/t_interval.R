# Rscript t_interval.R REPLICATES CORES: the twin of t_interval.py, with nothing saved or shown.
suppressMessages(library(SimDesign))
arguments <- as.numeric(commandArgs(trailingOnly = TRUE))

generate <- function(condition, fixed_objects) rnorm(condition$n)
analyse <- function(condition, dat, fixed_objects) {
  centre <- mean(dat)
  half_width <- qt(0.975, length(dat) - 1) * sd(dat) / sqrt(length(dat))
  c(estimate = centre, lower = centre - half_width, upper = centre + half_width)
}
summarise <- function(condition, results, fixed_objects) {
  c(coverage = ECR(results[, c("lower", "upper")], 0), bias = bias(results[, "estimate"], 0))
}

print(runSimulation(
  createDesign(n = 30), arguments[1], generate, analyse, summarise,
  parallel = arguments[2] > 1, ncores = arguments[2],
  verbose = FALSE, progress = FALSE, save = FALSE, store_results = FALSE
))

# Usage: Rscript gam.R DIRECTORY SEED LEVEL BASIS_SIZE
# Reads data.csv and points.csv in DIRECTORY, and writes the sets at those points to sets.csv.
suppressPackageStartupMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
set.seed(as.integer(arguments[2]))
level <- as.numeric(arguments[3])
points <- read.csv("points.csv")
terms <- sprintf('s(%s, k = %s, bs = "cr")', names(points), arguments[4])
fit <- gam(reformulate(terms, "y"), data = read.csv("data.csv"), method = "REML")

design <- predict(fit, points, type = "lpmatrix")
covariance <- vcov(fit, unconditional = TRUE)
sd <- sqrt(rowSums((design %*% covariance) * design))
deviations <- design %*% t(rmvn(1000, rep(0, ncol(design)), covariance))
sets <- data.frame(
  centre = drop(design %*% coef(fit)),
  half_width = sd * quantile(apply(abs(deviations) / sd, 2, max), level, names = FALSE),
  radius = quantile(sqrt(colMeans(deviations^2)), level, names = FALSE)
)
write.csv(sets, "sets.csv", row.names = FALSE)

data {
  int n;
  matrix[n, 2] x;
  real noise_sd;
  vector[n] y;
}
parameters {
  vector[2] beta;
  real<lower=0> scale;
}
transformed parameters {
  vector[2] doubled = 2 * beta;
}
model {
  beta ~ normal(0, 1);
  scale ~ lognormal(0, 1);
  y ~ normal(x * beta, noise_sd);
}

"""Eight schools (Rubin, 1981), in its centred and non-centred forms."""

import numpy as np
import numpyro
from numpyro.distributions import HalfCauchy, Normal

STANDARD_ERRORS = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0]


def get_inputs(rng, n):
    """Return the model's arguments other than the observed `y`, for `n` schools."""
    return {"sigma": np.resize(STANDARD_ERRORS, n)}


def centred(sigma, y=None):
    mu = numpyro.sample("mu", Normal(0, 5))
    tau = numpyro.sample("tau", HalfCauchy(5))
    with numpyro.plate("school", len(sigma)):
        theta = numpyro.sample("theta", Normal(mu, tau))
        numpyro.sample("y", Normal(theta, sigma), obs=y)


def non_centred(sigma, y=None):
    mu = numpyro.sample("mu", Normal(0, 5))
    tau = numpyro.sample("tau", HalfCauchy(5))
    with numpyro.plate("school", len(sigma)):
        offset = numpyro.sample("offset", Normal(0, 1))
        theta = numpyro.deterministic("theta", mu + tau * offset)
        numpyro.sample("y", Normal(theta, sigma), obs=y)

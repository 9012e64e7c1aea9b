"""credcov.EBDNN beside scikit-learn's Gaussian process, and alone up to a million rows.

Each time is for a fit, and the mean and its uncertainty at 513 points, in CPU-seconds on one
thread. The Gaussian process is given a kernel that is already tuned, which is its least possible
work. With --tuning it is also timed tuning that kernel itself, which takes minutes.
"""

import argparse
import resource
import time

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import threadpool_limits

from credcov import EBDNN, Table
from credcov.ebdnn.data import generate_unit_points
from credcov.ebdnn.gaussian_process import GaussianProcess
from credcov.studies.ebdnn.truths import draw_cosine_series
from credcov.studies.networks.truths import draw_regression


def draw_data(dimension, n):
    rng = np.random.default_rng(1)
    return (draw_cosine_series(rng, n) if dimension == 1 else draw_regression(rng, n, "friedman"))[
        :2
    ]


def time_method(method, data, function):
    """Return the CPU-seconds and the L2 error."""
    points, start = generate_unit_points(data.dimension), time.process_time()
    mean = method(data, points)
    return time.process_time() - start, np.sqrt(np.mean((mean - function(points)) ** 2))


def fit_ebdnn(data, points):
    model = EBDNN(random_state=0).fit(data.x, data.y)
    model.band(points)
    return model.predict(points)


def create_scikit_learn_method(start, optimizer):
    def fit_process(data, points):
        kernel = ConstantKernel(start.signal_sd**2) * Matern(start.kernel.lengths[0], nu=1.5)
        process = GaussianProcessRegressor(
            kernel + WhiteKernel(start.noise_sd**2), optimizer=optimizer
        )
        process.fit(data.x, data.y - start.y_mean)
        return start.y_mean + process.predict(points, return_std=True)[0]

    return fit_process


def compare_with_scikit_learn(n, tuning):
    data, function = draw_data(1, n)
    start = GaussianProcess.fit(data)
    methods = {
        "credcov.EBDNN": fit_ebdnn,
        "GaussianProcessRegressor, given its tuned kernel": create_scikit_learn_method(start, None),
    }
    if tuning:
        methods["GaussianProcessRegressor, tuning it"] = create_scikit_learn_method(
            start, "fmin_l_bfgs_b"
        )
    results = {name: time_method(method, data, function) for name, method in methods.items()}
    rows = [
        [name, f"{seconds:.2f}", f"{seconds / results['credcov.EBDNN'][0]:.0f}", f"{error:.3f}"]
        for name, (seconds, error) in results.items()
    ]
    return Table(f"f1 at n = {n:,}", ["method", "seconds", "ratio", "L2 error"], rows)


def measure_scaling():
    rows = []
    for dimension in (1, 5):
        for n in (10**4, 10**5, 10**6):
            seconds, error = time_method(fit_ebdnn, *draw_data(dimension, n))
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            rows.append([dimension, f"{n:,}", f"{seconds:.2f}", f"{peak:.0f}", f"{error:.4f}"])
    header = ["inputs", "n", "seconds", "peak MB so far", "L2 error"]
    return Table("credcov.EBDNN on f1 and on Friedman's function", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=5000, help="rows in the comparison")
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    with threadpool_limits(1):
        for dimension in (1, 5):  # load the compiled code
            time_method(fit_ebdnn, *draw_data(dimension, 100))
        print(measure_scaling().to_markdown(), flush=True)
        print(compare_with_scikit_learn(options.n, options.tuning).to_markdown())

"""The cost of measures and reports: `python benchmarks/report.py [measures] [publish]`.

measures  the summary of 10⁷ intervals, and of one group of 100
publish   the tables, figures and page of 2,000 cells, and the page's load time in Chromium
"""

import itertools
import os
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from selenium import webdriver

import credcov
from credcov.measures.intervals import measure_intervals
from credcov.measures.performance import compute_measures

CHROMIUM_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


@contextmanager
def report_duration(label, target_seconds, repeat_count=1):
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    yield
    wall_seconds = (time.perf_counter() - wall_start) / repeat_count
    cpu_seconds = (time.process_time() - cpu_start) / repeat_count
    print(
        f"{label}: {wall_seconds:.3g} s ({cpu_seconds:.3g} s of CPU time), "
        f"{wall_seconds / target_seconds:.2f} of the target of {target_seconds:g} s"
    )


def benchmark_measures():
    rng = np.random.default_rng(1)
    for row_count, repeat_count, target_seconds in ((10**7, 3, 1), (100, 2000, 0.001)):
        estimate, se = rng.normal(1, 1, row_count), rng.uniform(0.9, 1.1, row_count)
        columns = {"estimate": estimate, "se": se, "true_value": np.ones(row_count)}
        columns |= {"lower": estimate - 1.96 * se, "upper": estimate + 1.96 * se}
        columns |= measure_intervals(columns)
        with report_duration(f"measures of {row_count:,} rows", target_seconds, repeat_count):
            for _ in range(repeat_count):
                compute_measures(columns, np.zeros(row_count, bool), 0.95)


def draw_sample(rng, n, shift, scale, df):
    return shift + scale * rng.standard_t(df, n), shift


def fit_interval(data, multiplier):
    mean, se = data.mean(), data.std() / len(data) ** 0.5
    return credcov.Interval(mean - multiplier * se, mean + multiplier * se, estimate=mean, se=se)


def benchmark_publish():
    grid = {"shift": [0, 1, 2, 3, 4], "scale": [1, 2, 3, 4, 5], "df": [3, 5, 10, 30, 100]}
    result = credcov.simulate(
        truths={"t": {"function": draw_sample, "grid": grid}},
        methods={"z": {"function": fit_interval, "grid": {"multiplier": [1, 1.5, 2, 2.5]}}},
        n=[5, 10, 20, 40],
        replicates=100,
    )
    with tempfile.TemporaryDirectory() as directory:
        with report_duration("publishing 2,000 cells, with the data files", 15):
            result.save(directory)
        page = Path(directory, "results", "report.html")
        print(f"page size: {page.stat().st_size / 1e6:.1f} MB")
        benchmark_page_load(page, Path(directory, "profile"))


def benchmark_page_load(page, profile_directory):
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and chromedriver):
        sys.exit("The page's load time needs chromium and chromedriver on PATH.")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    sandbox_flags = ["--no-sandbox"] if is_root else []
    for flag in itertools.chain(CHROMIUM_FLAGS, sandbox_flags):
        options.add_argument(flag)
    options.add_argument(f"--user-data-dir={profile_directory}")
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        driver.set_window_size(1280, 900)
        driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        start = time.perf_counter()
        driver.get(page.as_uri())
        driver.execute_script("return new Promise(requestAnimationFrame)")  # the first paint
        seconds = time.perf_counter() - start
        metrics = driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    cpu_seconds = next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
    print(
        f"opening the page: {seconds:.3g} s ({cpu_seconds:.3g} s of CPU time), "
        f"{seconds / 2:.2f} of the target of 2 s"
    )


if __name__ == "__main__":
    benchmarks = {"measures": benchmark_measures, "publish": benchmark_publish}
    for name in sys.argv[1:] or benchmarks:
        benchmarks[name]()

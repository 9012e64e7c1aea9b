"""Whole processes: `python benchmarks/pipeline.py [PART...]`.

peer     a user's t interval beside R's SimDesign, whose Rscript must be on PATH
scaling  the marginal cost of a replicate, and the memory for 10⁷ result rows
startup  `credcov --help`, and small runs beside those of the first release, from git
cores    the headline studies at full size, on one core and on two (ten minutes)
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

HERE = Path(__file__).resolve().parent
CREDCOV = Path(sys.executable).with_name("credcov")
FIRST_RELEASE = "dc88402"
CORE_COUNT = 2
STUDY = """
studies:
  t:
    truths: {{normal: {{function: "{directory}/t_interval.py:{truth}"}}}}
    methods: {{t: {{function: "{directory}/t_interval.py:{method}"}}}}
    n: [30]
    replicates: {replicates}
"""


def measure_process(*command, **options):
    """Return the seconds, and the peak memory in MB of the largest process."""
    start_time = time.perf_counter()
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **silent, **options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def measure_run(text, *words, core_count=CORE_COUNT, run_count=1, **options):
    """Return the measurements of the last of `run_count` runs in one new directory."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "study.yaml").write_text(text)
        command = [CREDCOV, "run", "study.yaml", "--cores", core_count, *words]
        return [measure_process(*command, cwd=directory, **options) for _ in range(run_count)][-1]


def format_study(replicates, truth="draw_normal", method="fit_t", directory=HERE):
    return STUDY.format(directory=directory, truth=truth, method=method, replicates=replicates)


def compare_with_simdesign():
    if not shutil.which("Rscript"):
        sys.exit("Rscript is not on PATH; the conda package r-simdesign brings it.")

    def time_peer(count, core_count):
        return measure_process("Rscript", HERE / "t_interval.R", count, core_count)[0]

    small = {core_count: time_peer(10**5, core_count) for core_count in (1, CORE_COUNT)}
    best_core_count = min(small, key=small.get)
    peer = {10**5: small[best_core_count], 10**6: time_peer(10**6, best_core_count)}
    for count, seconds in peer.items():
        own, _ = measure_run(format_study(count))
        print(f"{count:>10,}: {own:.1f} s; SimDesign {seconds:.1f} s; {seconds / own:.1f}x")
    own, megabytes = measure_run(format_study(10**7, "draw_normal_vectorized", "fit_t_vectorized"))
    seconds = peer[10**6] + 10 * (peer[10**6] - peer[10**5])
    print(
        f"{10**7:>10,}, vectorised: {own:.1f} s, {megabytes:.0f} MB; SimDesign {seconds:.0f} s, "
        f"extrapolated; {seconds / own:.0f}x (targets: 5x at 10⁶, and 50x vectorised)"
    )


def measure_scaling():
    counts = (10**3, 10**4, 10**5, 10**6)
    seconds = {count: measure_run(format_study(count), core_count=1)[0] for count in counts}
    for fewer, more in pairwise(counts):
        each = (seconds[more] - seconds[fewer]) / (more - fewer)
        print(f"{fewer:>9,} to {more:>9,} replicates: {each * 1e6:.0f} µs each, on one core")
    seconds, megabytes = measure_run(format_study(10**6, method="fit_ten_sets"))
    print(f"10⁷ result rows: {seconds:.0f} s, {megabytes:.0f} MB (target 2,000 MB)")


def measure_startup():
    print(f"credcov --help: {min(measure_process(CREDCOV, '--help')[0] for _ in range(3)):.2f} s")
    with tempfile.TemporaryDirectory() as released:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=HERE.parent)
        subprocess.run(["tar", "x", "-C", released], input=archive, check=True)
        # Snakemake imports every installed logger plug-in, and today's needs today's package.
        plugin = Path(released, "src", "snakemake_logger_plugin_credcov")
        plugin.mkdir()
        shutil.copy(
            HERE.parent / "src/credcov/execution/snakemake/console.py", plugin / "__init__.py"
        )
        old_study = format_study(1000, "normal", "t_interval", Path(released, "benchmarks"))
        old_options = {"env": os.environ | {"PYTHONPATH": f"{released}/src"}}
        for label, run_count in (("1,000 replicates", 1), ("nothing to do", 2)):
            own, snakemake, old = (
                min(measure_run(text, *words, run_count=run_count, **options)[0] for _ in range(3))
                for text, words, options in (
                    (format_study(1000), [], {}),
                    (format_study(1000), ["--retries", "0"], {}),
                    (old_study, [], old_options),
                )
            )
            print(
                f"{label}: {own:.2f} s, through Snakemake {snakemake:.2f} s; "
                f"the first release {old:.2f} s; {old / own:.2f}x"
            )


def compare_core_counts():
    measure_run((HERE.parent / "config/quick.yaml").read_text())  # compiles
    text = f'include: ["{HERE.parent}/config/config.yaml"]'
    only = "--only", "py_coverage,ebdnn_coverage"
    (one, _), (two, megabytes) = (measure_run(text, *only, core_count=count) for count in (1, 2))
    print(f"one core {one:.0f} s, two cores {two:.0f} s: {one / two:.2f}x (target 1.8x)")
    print(f"the largest process: {megabytes:.0f} MB (target 1,000 MB)")


if __name__ == "__main__":
    parts = {
        "startup": measure_startup,
        "scaling": measure_scaling,
        "peer": compare_with_simdesign,
        "cores": compare_core_counts,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()

"""A study from two lambdas and a closure, in a real Jupyter kernel and with no files."""

import pytest
from jupyter_client.manager import start_new_kernel

SETUP = """
import credcov

def create_method(width):
    return lambda data: credcov.Interval(data.mean() - width, data.mean() + width)

result = credcov.simulate(
    {"normal": lambda rng, n: (rng.normal(size=n), 0.0)},
    {"range": lambda data: credcov.Interval(data.min(), data.max()), "fixed": create_method(0.5)},
    n=[5, 20], replicates=200, cores=2,
)
result
"""


@pytest.mark.slow
def test_a_result_displays_as_a_table_and_its_plot_as_a_figure(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    (directory := tmp_path / "notebook").mkdir()
    manager, client = start_new_kernel(startup_timeout=120, cwd=directory)

    def execute(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=300)
        assert reply["content"]["status"] == "ok", reply["content"]
        [data] = [m["content"]["data"] for m in messages if "data" in m["content"]]
        return data

    try:
        assert "<table" in execute(SETUP)["text/html"]
        assert execute("result.plot('coverage')")["image/png"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert not list(directory.iterdir())

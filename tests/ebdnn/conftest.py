import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """As in a study's jobs: on small matrices, more threads take ten times as long."""
    with threadpool_limits(1, "blas"):
        yield

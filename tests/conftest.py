import os

import pytest
import torch
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the fault tests at full length")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: too slow for every run; `make faults` has it")
    config.addinivalue_line("markers", "slow: left out of `make test`, but run in CI")


def pytest_collection_modifyitems(items):
    """Runs the cluster beside the light tests, since it and a local Ray would starve each other."""
    items.sort(key=lambda item: item.path.name != "test_cluster.py")


def pytest_runtest_setup(item):
    if item.get_closest_marker("long") and not item.config.getoption("--long"):
        pytest.skip("only with --long")
    everything = item.config.getoption("--long") or os.environ.get("FLAPX_NO_SKIPS")
    if item.get_closest_marker("slow") and not everything:
        pytest.skip("only with FLAPX_NO_SKIPS=1")


@pytest.fixture(scope="session")
def long(request):
    return request.config.getoption("--long")

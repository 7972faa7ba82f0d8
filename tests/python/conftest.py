"""What all the Python tests share: the devices, and the choice between a sample and everything."""

import random
from collections.abc import Iterator

import pytest
import torch

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all", action="store_true", help="run everything, not a seeded sample")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "sample(count): without --all, run so many of a test's cases on each device"
    )


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("--all"):
        return
    groups: dict[str, tuple[int, list[pytest.Item]]] = {}
    for item in items:
        marker = item.get_closest_marker("sample")
        if marker and isinstance(item, pytest.Function):
            key = f"{item.nodeid.partition('[')[0]} {item.callspec.params.get('device')}"
            groups.setdefault(key, (marker.args[0], []))[1].append(item)
    dropped = {
        item
        for key, (count, cases) in groups.items()
        for item in random.Random(key).sample(cases, max(len(cases) - count, 0))
    }
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture(params=DEVICES)
def device(request: pytest.FixtureRequest) -> Iterator[str]:
    yield request.param
    if request.param == "cuda":
        torch.cuda.synchronize()  # So that a kernel's fault fails the test that launched it.


@pytest.fixture
def exhaustive(request: pytest.FixtureRequest) -> bool:
    """Whether --all was given."""
    return bool(request.config.getoption("--all"))

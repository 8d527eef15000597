import pytest

from switchyard.testing.simulation import Simulation


@pytest.fixture
def simulation():
    return Simulation()

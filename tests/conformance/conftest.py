import pytest

from switchyard.testing.simulation import Simulation
from tests.conformance.drivers import ServerDriver, SimulationDriver


@pytest.fixture(params=["simulation", "server"])
def driver(request):
    if request.param == "simulation":
        return SimulationDriver(Simulation())
    return ServerDriver(request.getfixturevalue("service").api)

"""Runs workflows in memory on a virtual clock: a test double for the store and the scheduler.

The engine is the real one, and its snapshot is saved and loaded between turns as the service does.
"""

from switchyard.testing.simulation.attempts import Attempt
from switchyard.testing.simulation.execution import SimulatedExecution
from switchyard.testing.simulation.node_runs import NodeRun
from switchyard.testing.simulation.service import Simulation

__all__ = ["Attempt", "NodeRun", "SimulatedExecution", "Simulation"]

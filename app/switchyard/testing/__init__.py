"""Implements `switchyard test`: runs workflow test cases on the simulation."""

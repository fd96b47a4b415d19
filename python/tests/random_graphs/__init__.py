"""Seeded random networks on the simulated NPUs, against the TOSA reference model."""

"""Random TOSA graphs, run as bare files and held to the reference model."""

"""Runs ExecuTorch's backend test suite, from the installed package, on Rushlight's executor."""

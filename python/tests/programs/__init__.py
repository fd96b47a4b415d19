"""Compares whole programs from the official exporter with PyTorch."""

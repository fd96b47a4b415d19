"""Compares every operator with PyTorch, on seeded random arguments."""

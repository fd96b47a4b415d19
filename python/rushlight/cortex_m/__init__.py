"""The official Cortex-M flow, with its gaps closed and its silent faults avoided."""

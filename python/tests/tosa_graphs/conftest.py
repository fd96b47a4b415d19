from running import executable

__all__ = ["executable"]

from running import command

__all__ = ["command"]

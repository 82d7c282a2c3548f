"""Comparing paths."""


def is_inside(path: str, folder: str) -> bool:
    """Whether an absolute path is that folder, or lies below it."""
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")

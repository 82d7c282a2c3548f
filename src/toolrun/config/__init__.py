"""Configuration: the file, the order in which its sources count, and the settings that result."""

from toolrun.config.file import check_file, default_path

__all__ = ["check_file", "default_path"]

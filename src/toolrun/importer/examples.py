"""The example tools and configuration, which stand at the top of the repository and inside the wheel."""

from pathlib import Path


def tools_folder() -> Path:
    return _root() / "tools.d"


def config_file() -> Path:
    return _root() / "config.example.yaml"


def tool_files() -> list[Path]:
    """Every file of the example tools, relative to their folder."""
    folder = tools_folder()
    files = (file.relative_to(folder) for file in sorted(folder.rglob("*")) if file.is_file())
    return [file for file in files if not any(part.startswith((".", "__")) for part in file.parts)]


def _root() -> Path:
    package = Path(__file__).resolve().parents[1]
    return package / "_examples" if (package / "_examples").is_dir() else package.parents[1]

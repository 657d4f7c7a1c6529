"""The trained models that come with the package. docs/models.md has their cards."""

from pathlib import Path

FOLDER = Path(__file__).parent
NAMES = ("optical", "sar")


def resolve(model: str | Path, suffix: str) -> Path:
    """A ready model's .onnx or .pth file by its name, unless that is also a run's folder."""
    if model in NAMES and not Path(model, "run.json").exists():
        return FOLDER / f"{model}{suffix}"
    return Path(model).expanduser()

"""Makes a model local as a GGUF file: finds it, downloads it, or converts it. See docs/models.md."""

from .errors import ModelError
from .resolve import resolve

__all__ = ["ModelError", "resolve"]

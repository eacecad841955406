"""Makes a model local as a GGUF file: finds it, downloads it, or converts it. See docs/models.md."""

from .errors import ModelError
from .resolver import resolve

__all__ = ["ModelError", "resolve"]

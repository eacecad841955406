"""What can go wrong, in words meant for the user."""


class ModelError(Exception):
    """The model cannot be made local."""


class UnavailableError(ModelError):
    """The hub did not hand the model over. Another model may still be had."""


class UnsupportedError(ModelError):
    """The checkpoint uses something that the converter would get wrong."""

    def __init__(self, feature: str) -> None:
        super().__init__(
            f"cannot convert a checkpoint with {feature}.\n"
            "       Use a GGUF of this model, or make one with llama.cpp's convert_hf_to_gguf.py."
        )

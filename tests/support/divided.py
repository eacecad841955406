"""A divided server whose hand-offs can be damaged."""

import shutil

import gguf


class Divided:
    """A router, a decode worker, and a prefill worker that can be made to misread prompts."""

    def __init__(self, launch, model, *flags):
        self.copy = shutil.copy(model, launch.folder / "copy.gguf")
        self.router = launch.router("--local-prefill=never")
        launch.joined(self.router, self.copy, "prefill", *flags)
        launch.joined(self.router, model, "decode", *flags)
        self.complete = self.router.complete

    def swap_embeddings(self, tokens):
        """From now on the prefill worker reads these tokens as their mirror images in that range, or rightly again."""
        tensors = gguf.GGUFReader(self.copy, "r+").tensors
        [table] = (tensor.data for tensor in tensors if tensor.name == "token_embd.weight")
        table[tokens] = table[tokens[::-1]]

"""Ways to name bytes in a region."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol


class Tensor(Protocol):
    """Anything that exports DLPack, such as a NumPy array or a PyTorch tensor."""

    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...


type Indices = Sequence[int] | Tensor
type Rows = Sequence[Sequence[int]] | Tensor


class Span(NamedTuple):
    """A range of bytes in a region."""

    region: int
    offset: int
    length: int


class BlockRun(NamedTuple):
    """Evenly spaced blocks in one region.

    Block i starts at `offset + i * stride`, and is made of `pieces` ranges of `length` bytes that start `piece_stride`
    apart. Several pieces select, say, some heads of every token in a block.
    """

    region: int
    offset: int
    length: int
    blocks: int
    stride: int
    pieces: int = 1
    piece_stride: int = 0

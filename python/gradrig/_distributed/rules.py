"""What a back end refuses, and what its futures hold."""

import torch

from gradrig._distributed.collectives import Operands, Tensors
from gradrig._tensors import dtype_name


class Rules:
    """Accepts every call. Saved cases that were found without rules replay with this class."""

    gathers_rows = False
    """Whether the future of a gather into one tensor holds each rank's rows, and not the whole."""
    has_tags = True
    joins_scattered_lists = False
    """Whether a reduce-scatter takes any number of equal tensors, as one whole."""

    def __init__(self, stacks_lists: bool = True) -> None:
        self.stacks_lists = stacks_lists
        """Whether the future of a list all-gather holds one stacked tensor."""

    def in_place(self, tensors: Tensors, is_transfer: bool = False) -> Tensors:
        """Returns the tensors as the back end sees them when it uses them without a copy."""
        return tensors

    def has_future(self, kind: str) -> bool:
        return True

    def require_operands(
        self, operands: Operands, dtype: torch.dtype, operation: str | None, is_transfer: bool
    ) -> None:
        pass

    def require_one_shape(self, kind: str, tensors: Tensors) -> None:
        pass

    def require_parts(
        self, kind: str, whole: torch.Tensor, own: torch.Tensor, rank: int, ranks: int
    ) -> None:
        """`whole` has a part like `own` for each rank."""

    def require_all_to_all(
        self, whole: torch.Tensor, output: torch.Tensor, split_evenly: Tensors, ranks: int
    ) -> None:
        pass

    def require_coalesced_gather(self) -> None:
        pass


class SharedRules(Rules):
    """Rejects only the calls that both gloo and NCCL reject."""

    def require_operands(
        self, operands: Operands, dtype: torch.dtype, operation: str | None, is_transfer: bool
    ) -> None:
        if not is_transfer and dtype in (torch.int16, torch.uint16):
            raise RuntimeError(f"neither gloo nor NCCL has {dtype_name(dtype)}")

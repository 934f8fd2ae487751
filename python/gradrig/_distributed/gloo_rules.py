"""Calls that gloo rejects but NCCL accepts. A test compares these rules with real gloo."""

import torch

from gradrig._distributed.collectives import Operands, Tensors
from gradrig._distributed.rules import SharedRules
from gradrig._protocol import NotOnGlooError
from gradrig._tensors import FLOATS, INTEGERS, dtype_name


class GlooRules(SharedRules):
    gathers_rows = True

    def __init__(self) -> None:
        super().__init__(stacks_lists=False)

    def has_future(self, kind: str) -> bool:
        return kind not in ("reduce-scatter", "send")

    def require_operands(
        self, operands: Operands, dtype: torch.dtype, operation: str | None, is_transfer: bool
    ) -> None:
        super().require_operands(operands, dtype, operation, is_transfer)
        if not is_transfer and dtype not in FLOATS and dtype not in INTEGERS:
            raise NotOnGlooError(f"gloo has no collectives of {dtype_name(dtype)}")

    def require_one_shape(self, kind: str, tensors: Tensors) -> None:
        shapes = list(dict.fromkeys(tensor.shape for tensor in tensors))
        if len(shapes) > 1:
            raise NotOnGlooError(
                f"gloo's {kind} needs one shape, and has {list(shapes[0])} and {list(shapes[1])}"
            )

    def require_parts(
        self, kind: str, whole: torch.Tensor, own: torch.Tensor, rank: int, ranks: int
    ) -> None:
        if own.dim() == 0 or whole.shape != (ranks * len(own), *own.shape[1:]):
            raise NotOnGlooError(
                f"gloo's {kind} joins {ranks} tensors of {list(own.shape)} along dimension 0, "
                f"which does not give {list(whole.shape)}"
            )

    def require_all_to_all(
        self, whole: torch.Tensor, output: torch.Tensor, split_evenly: Tensors, ranks: int
    ) -> None:
        for each in split_evenly:
            if each.dim() == 0 or len(each) % ranks != 0:
                raise NotOnGlooError(
                    f"gloo's all-to-all splits dimension 0, and {list(each.shape)} does not split "
                    f"among {ranks} ranks"
                )

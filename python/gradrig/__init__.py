"""Finds the bugs of a PyTorch DDP communication hook, in one process."""

from gradrig._commands import CheckError, check
from gradrig._properties import Step
from gradrig._recording import layout, record

__all__ = ["CheckError", "Step", "check", "layout", "record"]

"""Runs a command, and gives each Python process under it virtual GPUs and NCCL."""

"""`torch.distributed`, with its calls matched by the core's scheduler."""

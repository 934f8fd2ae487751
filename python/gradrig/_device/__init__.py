"""Virtual GPUs: a real `cuda` device of PyTorch that runs on the CPU, and looks for races."""

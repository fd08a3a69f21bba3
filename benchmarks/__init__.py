"""Speed and parity beside torchvision, and the experiments behind docs/results.md."""

import os

from s4jax import process

os.environ.setdefault("TPU_SKIP_MDS_QUERY", "1")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")  # One GPU for each side.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch shares the GPU.
process.tune()  # The allocator's settings serve PyTorch too.

"""Flax parameters as PyTorch's."""

import numpy as np
import torch


def linear(name, layer):
    return {f"{name}.weight": np.transpose(layer["kernel"]), f"{name}.bias": layer["bias"]}


def tensors(arrays):
    return {name: torch.tensor(np.ascontiguousarray(array)) for name, array in arrays.items()}

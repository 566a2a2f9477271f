"""Each paper's loss in PyTorch, written from its description, with our weights copied in."""

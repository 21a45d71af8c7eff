"""Speed benchmarks: the tuned path beside plain PyTorch."""

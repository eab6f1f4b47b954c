#: These tests need PyTorch, JAX and TensorFlow, and run under `make test-frameworks`.
collect_ignore = ["frameworks"]

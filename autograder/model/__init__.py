"""The records that pass between stages. This package does no I/O."""

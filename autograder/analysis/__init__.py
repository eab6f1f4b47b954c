"""Static analysis of notebook cells: parsing, name scopes and dependencies. It runs no code."""

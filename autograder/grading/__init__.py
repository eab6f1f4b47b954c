"""Grade one submission. Start at `pipeline`, which plans, runs and scores its notebooks."""

"""The message catalogue. Results hold codes and parameters, and only this package has the text."""

"""What the hidden cells compare against: reference functions, cases, keys and known answers."""

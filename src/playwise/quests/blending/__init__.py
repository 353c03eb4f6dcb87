"""The parts of `blend`: cheap signals, candidates with their features, and the learned ranking."""

"""The win model: who wins a match, given who plays and what they chose. `model.WinModel` is its face."""

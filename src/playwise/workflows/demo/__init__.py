"""The demos: simulated data, run through each part of Playwise."""

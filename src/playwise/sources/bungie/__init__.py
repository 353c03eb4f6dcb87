"""Destiny 2 as Bungie's API gives it: match reports, the weapon manifest, and downloading both."""

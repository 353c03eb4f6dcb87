"""The root settings, composed of each folder's own."""

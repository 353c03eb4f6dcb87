"""The `playwise` command."""

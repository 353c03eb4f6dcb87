"""The public functions, which `playwise` exports lazily."""

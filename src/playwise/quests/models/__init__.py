"""The quest models, a module each. `registry` lists them, and `protocol` says what each provides."""

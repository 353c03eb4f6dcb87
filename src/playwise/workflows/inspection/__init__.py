"""The work of `playwise.inspect`, which runs the readers and checks that the other commands use."""

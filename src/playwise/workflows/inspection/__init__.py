"""The parts of `playwise.inspect`. They ask the readers and checks that the other commands use."""

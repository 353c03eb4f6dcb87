"""Whether it helped: retention, bucket tests and assignment."""

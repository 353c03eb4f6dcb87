"""The live loop: record, assign, offer, refit. The simulator and the service both drive it."""

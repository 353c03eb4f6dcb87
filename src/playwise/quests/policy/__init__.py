"""From a model's scores to the picks. All that is random in an offer happens here."""

"""Station records to fields, and how well that works."""

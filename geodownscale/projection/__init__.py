"""The future climate that the record implies."""

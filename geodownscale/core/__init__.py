"""Types and small calculations that every stage shares."""

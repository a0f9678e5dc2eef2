"""The only code that opens or writes data files."""

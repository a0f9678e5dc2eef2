"""Jobs that join reading, the stages and writing."""

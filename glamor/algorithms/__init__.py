"""The algorithms: what one is, and those that ship with glamor."""

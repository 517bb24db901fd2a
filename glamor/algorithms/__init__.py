"""The algorithms: what one is, and the four that ship with glamor."""

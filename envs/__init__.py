"""The environments that ship with glamor."""

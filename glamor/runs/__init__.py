"""The run folder: records, checkpoints, snapshots and the sinks that fill it."""

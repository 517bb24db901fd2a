"""The `glamor` command: one file per subcommand."""

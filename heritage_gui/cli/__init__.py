"""The command line. Commands import their workflows when run, so that help appears at once."""

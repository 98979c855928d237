"""The `arhmm` command."""

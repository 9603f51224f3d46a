"""The `edgecancer` command."""

"""Hand a home to systemd: its units, and the programs that they run."""

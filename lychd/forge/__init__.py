"""The Forge: turns sources into a sealed generation, running none of them outside the Tomb."""

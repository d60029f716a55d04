"""The extension host: loads extensions, keeps their state, and sees that they survive updates."""

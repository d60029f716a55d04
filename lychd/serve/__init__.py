"""`lychd serve`: the resident Vessel."""

"""What `lychd serve` offers over HTTP."""

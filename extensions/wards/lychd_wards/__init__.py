"""Wards: rules on what an entity and an update may do."""

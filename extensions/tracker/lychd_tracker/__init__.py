"""The tracker: finds an entity's recurring modes."""

"""The gateway: every call of an entity's model passes through here, and so through extensions."""

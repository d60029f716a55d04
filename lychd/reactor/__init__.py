"""The Reactor: the small process that supervises the body and carries out intents."""

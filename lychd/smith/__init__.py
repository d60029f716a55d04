"""The Smith: repairs conflicts and broken extensions, by the cheapest sure method first."""

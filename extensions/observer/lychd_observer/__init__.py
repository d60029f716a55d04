"""The observer: records what happens, and changes nothing."""

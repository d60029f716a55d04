"""The Altar: the pages on which the Magus reviews and consents."""

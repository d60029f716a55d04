"""The Crypt: repositories, the three code states, and generations."""

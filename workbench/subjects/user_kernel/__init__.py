"""The user's own kernel, as a subject."""

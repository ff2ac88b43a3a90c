"""Questions that several rules ask. No rule imports another, so each can be read, and deleted, by itself."""

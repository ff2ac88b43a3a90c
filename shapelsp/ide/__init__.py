"""What an editor asks, answered from an `Analysis` and with no word of the protocol."""

"""Where the runtime checkers of `checkers.py` go wrong: in compiled code, and when people try to switch them off."""

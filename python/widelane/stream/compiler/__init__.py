"""The passes that check a program and make it fast."""

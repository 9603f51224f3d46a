"""The live camera runner and its page."""

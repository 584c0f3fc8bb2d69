"""These pages install as headscope.manual, for the Help menu."""

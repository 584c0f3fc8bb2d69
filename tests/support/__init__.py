"""What the tests share: the oracle, tiny models, a mock hub and ways to drive the window."""

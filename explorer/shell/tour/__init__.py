"""The guided tour: its stops, what it says at each, what it checks, and the guide that leads."""

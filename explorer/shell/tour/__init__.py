"""The guided tour: its stops, their narration and checks, and the banner that shows them."""

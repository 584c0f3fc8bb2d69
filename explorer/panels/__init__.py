"""The panels beside the views, and what all of them share."""

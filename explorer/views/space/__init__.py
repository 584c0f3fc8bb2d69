"""Q·K space: the query and the keys in a plane, and how poor that space could be."""

"""Weight formats. Each family reads its settings and renames its tensors to our layout."""

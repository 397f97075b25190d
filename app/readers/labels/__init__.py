"""Where labels, groups and splits come from."""

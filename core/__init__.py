"""Arrays in, arrays out: the machines, their features and the choosing of settings."""

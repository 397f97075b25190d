"""One version of a model as a zip of JSON and .npy files, which holds no code."""

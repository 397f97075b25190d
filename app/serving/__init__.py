"""From a request to its answers: reading, the model cache, and the shape of an answer."""

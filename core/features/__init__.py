"""Views: the ways of turning samples into the tensors that a machine sees."""

"""The quadratic programme that the three hinge losses share."""

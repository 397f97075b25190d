"""From samples and labels to a calibrated model with its report."""

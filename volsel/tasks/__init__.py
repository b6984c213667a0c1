"""Tables to samples: features, labels and the times at which they became known."""

"""Arrays in, scores out: the networks and Algorithm 1. Needs only torch and numpy."""

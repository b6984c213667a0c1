"""Any method, on loans whose outcomes are mostly still to come."""

"""Breaks a real stack at chosen moments, and checks that nothing is lost, damaged, repeated or leaked."""

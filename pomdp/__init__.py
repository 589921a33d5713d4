"""The shipped POMDP models."""

"""Searches for wrong answers, too long for the tests, which run a slice of each."""

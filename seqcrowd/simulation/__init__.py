"""Simulated crowds, and replays of rounds."""

"""Directing a clip: sequences of actions, places to go, frames to keep, and costs."""

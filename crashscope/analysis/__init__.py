"""Merged stacks, cause, findings and signature: pure functions over the model."""

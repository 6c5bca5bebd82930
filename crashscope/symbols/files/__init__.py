"""Paths and files on this machine, whatever they hold."""

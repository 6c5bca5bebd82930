"""Addresses to source. Only a file whose identity matches the dump is ever used."""

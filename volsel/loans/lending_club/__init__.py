"""Lending Club's loan files to one checked table."""

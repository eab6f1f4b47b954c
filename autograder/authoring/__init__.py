"""Tools for assignment authors: scaffolding, build, audit and demo."""

"""The course on disk: its settings, directories, source notebooks and questions."""

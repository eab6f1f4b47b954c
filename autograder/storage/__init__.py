"""The gradebook: its schema, migrations, serialization, queries and writes."""

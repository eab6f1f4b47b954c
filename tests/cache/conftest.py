from tests.batch.fixtures import shared_launchers  # noqa: F401

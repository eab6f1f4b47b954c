import pytest


@pytest.fixture
def course(in_kernel_course):
    """The course that these tests import into and export from."""
    return in_kernel_course

import pytest
from support.checking import project  # noqa: F401
from support.type_checking import OLDEST, Mypy, oldest_mypy


@pytest.fixture(scope="session")
def oldest():
    return oldest_mypy()


@pytest.fixture
def mypy(project):  # noqa: F811
    return Mypy(project)


@pytest.fixture(params=["newest", OLDEST])
def each_mypy(request, oldest, project):  # noqa: F811
    return Mypy(project, oldest if request.param == OLDEST else None)

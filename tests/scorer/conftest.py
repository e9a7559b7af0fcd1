from tests.checker.conftest import serve  # noqa: F401
from tests.support.minio import minio, minio_url  # noqa: F401

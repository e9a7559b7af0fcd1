from tests.gateway.conftest import gateway, site

__all__ = ["gateway", "site"]

from tests.declared.conftest import shop

__all__ = ["shop"]

from playwise.workflows.model import Model

__all__ = ["Model"]

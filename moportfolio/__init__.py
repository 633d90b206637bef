"""Every best trade-off among candidate projects.

The public names, listed in `__init__.pyi`, load on first use, so that help starts without NumPy.
"""

__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    # At module level, this import would precede the command line's handler of Ctrl-C.
    import lazy_loader

    hooks = lazy_loader.attach_stub(__name__, __file__)
    globals().update(zip(("__getattr__", "__dir__", "__all__"), hooks, strict=True))
    return hooks[2] if name == "__all__" else hooks[0](name)


def __dir__() -> object:
    return __getattr__("__all__")

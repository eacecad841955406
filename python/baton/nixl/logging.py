"""Loggers for NIXL's callers, as in `nixl.logging`. They print to standard output, from NIXL_LOG_LEVEL or INFO up."""

import functools
import logging
import os
import sys


@functools.cache
def _parent() -> logging.Logger:
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    levels = logging.getLevelNamesMapping() | {"TRACE": logging.DEBUG}
    logger = logging.getLogger("nixl")
    logger.addHandler(handler)
    logger.setLevel(levels.get(os.environ.get("NIXL_LOG_LEVEL", "").upper(), logging.INFO))
    logger.propagate = False
    return logger


def get_logger(name: str) -> logging.Logger:
    return _parent().getChild(name.lstrip("_"))

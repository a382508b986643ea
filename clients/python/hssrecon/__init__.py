"""Client for hssrecond: a scan file or a NumPy k-space array in, NumPy images out."""

from .client import Client, Job
from .errors import Error, JobError, RequestError, Unreachable
from .kspace import KSpace
from .mrd import Image

__all__ = ["Client", "Error", "Image", "Job", "JobError", "KSpace", "RequestError", "Unreachable"]

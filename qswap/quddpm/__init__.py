"""Quantum denoising diffusion models (Zhang, Xu, Chen and Zhuang, arXiv:2310.05866)."""

from qswap.quddpm.diffusion import diffuse
from qswap.quddpm.model import Model, load
from qswap.quddpm.training import train

__all__ = ["Model", "diffuse", "load", "train"]

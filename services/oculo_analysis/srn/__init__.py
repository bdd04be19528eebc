"""Trains simple recurrent networks to predict the next fixated patch. docs/srn.md explains how."""

from oculo_analysis.srn.network import Network, Trained, Trial
from oculo_analysis.srn.training import train

__all__ = ["Network", "Trained", "Trial", "train"]

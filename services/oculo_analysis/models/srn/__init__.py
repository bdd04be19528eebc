"""Trains simple recurrent networks to predict the next fixated patch. docs/srn.md explains how."""

from oculo_analysis.models.srn.network import Network, PatchSequence, Trained
from oculo_analysis.models.srn.training import train

__all__ = ["Network", "PatchSequence", "Trained", "train"]

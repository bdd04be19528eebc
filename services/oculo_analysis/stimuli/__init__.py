"""What participants looked at: images, videos and the built-in rod displays."""

from oculo_analysis.stimuli.base import Bgr, Stimulus
from oculo_analysis.stimuli.library import Library, Stimuli

__all__ = ["Bgr", "Library", "Stimuli", "Stimulus"]

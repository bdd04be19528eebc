"""What participants looked at: images, videos and the built-in rod displays."""

from oculo_analysis.stimuli.base import Picture, Stimulus
from oculo_analysis.stimuli.library import Library, Stimuli

__all__ = ["Library", "Picture", "Stimuli", "Stimulus"]

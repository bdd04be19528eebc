"""The models that predict a fixation from those before it."""

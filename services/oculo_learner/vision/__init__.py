"""From pictures to points: coordinates, features, and matching."""

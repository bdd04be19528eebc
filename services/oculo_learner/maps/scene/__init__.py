"""The default learner, which learns from every point in the scene. docs/learning.md explains it."""

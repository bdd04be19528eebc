"""Smooth pursuit: following a subject by driving the head at a speed."""

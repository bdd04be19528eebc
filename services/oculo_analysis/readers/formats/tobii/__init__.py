"""Exports of Tobii Pro Lab, Tobii Studio and Tobii's SDKs."""

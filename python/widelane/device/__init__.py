"""The choice between CPU and GPU, and what every GPU engine needs."""

from widelane.device._choice import DEVICES, Device, choose_device, gpu_problem

__all__ = ["DEVICES", "Device", "choose_device", "gpu_problem"]

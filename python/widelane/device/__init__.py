"""The choice between CPU and GPU, and what every GPU engine needs."""

from widelane.device.choice import Device, choose_device, gpu_problem

__all__ = ["Device", "choose_device", "gpu_problem"]

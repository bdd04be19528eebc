"""Robotis's X series, and the MX series with protocol 2.0, through the Dynamixel SDK."""

from collections.abc import Callable
from typing import Any

from oculo.errors import OculoError, needs_extra
from oculo_motor.drivers.servo_bus import Register, ServoBus

with needs_extra("dynamixel"):
    import dynamixel_sdk

_MODELS = {30, 311, 321, *range(1000, 1400)}
"""The MX-28, MX-64 and MX-106, and the X series. Other models have other registers at these addresses."""
_POSITION_CONTROL = 3
_TIME_BASED_PROFILE = 0b100


class Dynamixel(ServoBus):
    units = "Dynamixel steps"
    default_bauds = (57_600,)

    MODEL, DRIVE_MODE, OPERATING_MODE = Register(0, 2), Register(10, 1), Register(11, 1)
    HIGHEST, LOWEST = Register(48, 4), Register(52, 4)
    TORQUE, SPEED, GOAL, POSITION = Register(64, 1), Register(112, 4), Register(116, 4), Register(132, 4)

    def _handlers(self, port_name: str) -> tuple[Any, Any]:
        return dynamixel_sdk.PortHandler(port_name), dynamixel_sdk.PacketHandler(2.0)

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        return method(self._port, *arguments)

    def _speed_unit_deg_s(self, servo: int) -> float:
        return 0.229 * 360 / 60

    def _check(self, servo: int) -> None:
        if (model := self._get(servo, self.MODEL)) not in _MODELS:
            raise OculoError(f"Servo {servo} is model {model}. This driver is for the X and MX series.")
        timed = self._get(servo, self.DRIVE_MODE) & _TIME_BASED_PROFILE
        if timed or self._get(servo, self.OPERATING_MODE) != _POSITION_CONTROL:
            raise OculoError(
                f"Set servo {servo} to position control with a velocity-based profile, in Dynamixel Wizard."
            )

"""Feetech's STS and SMS series, through Feetech's SDK."""

from collections.abc import Callable
from typing import Any

from oculo.errors import OculoError, needs_extra
from oculo_motor.drivers.servo_bus import STEPS_PER_DEGREE, Register, ServoBus

with needs_extra("feetech"):
    import scservo_sdk

_POSITION_CONTROL = 0
_FINE_SPEED = 0b100
"""In the phase register: the speed counts in steps a second, and not in fifties."""


class Feetech(ServoBus):
    units = "Feetech steps"
    default_bauds = 1_000_000, 115_200  # STS, and SMS.

    LOWEST, HIGHEST, PHASE, MODE = Register(9, 2), Register(11, 2), Register(18, 1), Register(33, 1)
    TORQUE, GOAL, SPEED, POSITION = Register(40, 1), Register(42, 2), Register(46, 2), Register(56, 2)

    def _handlers(self, port_name: str) -> tuple[Any, Any]:
        port = scservo_sdk.PortHandler(port_name)
        return port, scservo_sdk.sms_sts(port)

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        return method(*arguments)

    def _speed_unit_deg_s(self, servo: int) -> float:
        return (1 if self._get(servo, self.PHASE) & _FINE_SPEED else 50) / STEPS_PER_DEGREE

    def _check(self, servo: int) -> None:
        if (mode := self._get(servo, self.MODE)) != _POSITION_CONTROL:
            raise OculoError(f"Servo {servo} is in mode {mode}. Set it to 0, position, with Feetech's tool.")

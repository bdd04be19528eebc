"""The motor's metrics."""

from prometheus_client import Counter, Gauge, Histogram

from oculo.errors import Code

MOVES = Counter("oculo_motor_moves", "Moves begun.")
SHORT_MOVES = Counter("oculo_motor_short_moves", "Moves that ended short, at an end stop or in a stall.")
MOVE_SECONDS = Histogram(
    "oculo_motor_move_seconds",
    "From the start of a move to rest.",
    buckets=(0.03, 0.1, 0.2, 0.5, 1, 2, 5, 10, 25),
)
FAULTS = Counter("oculo_motor_faults", "Times that a connected head failed or fell silent.")
REFUSALS = Counter("oculo_motor_refusals", "Moves refused or interrupted.", ["reason"])
STOPPED = Gauge("oculo_motor_stopped", "1 while the emergency stop holds.")
CONNECTED = Gauge("oculo_motor_connected", "1 while the head answers.")

REASONS = (Code.STOPPED, Code.EXPIRED, Code.BUSY, Code.LIMITS)
for reason in REASONS:
    REFUSALS.labels(reason)

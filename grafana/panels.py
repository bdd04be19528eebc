"""What each dashboard shows."""

from typing import NamedTuple

HEAD = 'head=~"$head"'
HEAD_OR_SHARED = 'head=~"$head|"'


class Panel(NamedTuple):
    title: str
    meaning: str
    unit: str
    queries: dict[str, str]
    """PromQL, by legend."""


def rate(counter: str, by: str = "head", where: str = HEAD) -> str:
    return f"sum by ({by}) (rate({counter}{{{where}}}[$__rate_interval]))"


def level(gauge: str, by: str = "head", where: str = HEAD) -> str:
    return f"max by ({by}) ({gauge}{{{where}}})"


def mean(histogram: str, by: str = "head", where: str = HEAD) -> str:
    """Has a gap wherever nothing was observed."""
    return f"{rate(f'{histogram}_sum', by, where)} / ({rate(f'{histogram}_count', by, where)} > 0)"


def quantile(share: float, histogram: str, by: str = "head", where: str = HEAD) -> str:
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket', f'{by}, le', where)})"


def per_minute(counter: str, by: str = "head", where: str = HEAD) -> str:
    return f"60 * {rate(counter, by, where)}"


LEARNING = [
    Panel(
        "Learning rate",
        "New fields for each move, over the last 20 moves. It falls to 0 as the map fills.",
        "short",
        {"{{head}}": level("oculo_learning_rate")},
    ),
    Panel(
        "Saccades per fixation",
        "Moves from a stimulus to its fixation. A good map needs one.",
        "short",
        {"{{head}}": mean("oculo_saccades_per_fixation")},
    ),
    Panel(
        "Movement types",
        "Moves a minute. As the map fills, spontaneous moves give way to those from the target's own field.",
        "short",
        {
            f"{{{{head}}}} {kind}: {name}": per_minute("oculo_moves_total", where=f'{HEAD}, type="{kind}"')
            for kind, name in {
                "A": "spontaneous",
                "B": "from beyond any field",
                "C": "from its field",
            }.items()
        },
    ),
    Panel("Fields", "Fields in the map.", "short", {"{{head}}": level("oculo_fields")}),
    Panel(
        "Landing error",
        "How far the first saccade left the stimulus from the centre, in pixels at 640 x 480.",
        "suffix: px",
        {
            "{{head}} mean": mean("oculo_landing_error_pixels"),
            "{{head}} 90th percentile": quantile(0.9, "oculo_landing_error_pixels"),
            "{{head}} as the map expects": level("oculo_expected_miss_pixels"),
        },
    ),
    Panel(
        "Looks",
        "Looks a minute, by outcome.",
        "short",
        {"{{head}} {{outcome}}": per_minute("oculo_looks_total", "head, outcome")},
    ),
]

FOLLOWING = [
    Panel(
        "Framing error",
        "How far the subject was from the framing wanted, as a share of the picture's width.",
        "percentunit",
        {
            "{{head}} mean": mean("oculo_follow_error_widths"),
            "{{head}} 95th percentile": quantile(0.95, "oculo_follow_error_widths"),
        },
    ),
    Panel(
        "Time spent",
        "The share of time spent moving, holding still, with the subject lost, or paused for an operator.",
        "percentunit",
        {"{{head}} {{state}}": rate("oculo_follow_seconds_total", "head, state")},
    ),
    Panel(
        "Delays",
        "How late the head obeys a command, and how late its stream is. Smooth following allows for both.",
        "s",
        {"{{head}} {{of}}": level("oculo_follow_delay_seconds", "head, of")},
    ),
]

SERVICE, SERVICE_LEGEND = "service, head, replica", "{{service}} {{head}} {{replica}}"
HEALTH = [
    Panel(
        "Services",
        "1 while a service's heartbeat arrives.",
        "short",
        {SERVICE_LEGEND: level("oculo_service_up", SERVICE, HEAD_OR_SHARED)},
    ),
    Panel(
        "Heads of each learner",
        "The learners share the heads, and take over those of one that goes.",
        "short",
        {"{{replica}}": level("oculo_service_heads", "replica", "")},
    ),
    Panel(
        "Overloaded learners",
        "1 while a learner's core is full. If that lasts, start another learner.",
        "short",
        {"{{replica}}": level("oculo_service_overloaded", "replica", "")},
    ),
    Panel("Frames", "Frames received each second.", "short", {"{{head}}": rate("oculo_camera_frames_total")}),
    Panel(
        "Camera latency",
        "From the end of a move to a still picture, and the age of the newest frame.",
        "s",
        {
            "{{head}} delay": level("oculo_camera_delay_seconds"),
            "{{head}} frame age": level("oculo_camera_frame_age_seconds"),
        },
    ),
    Panel(
        "Move and look latency",
        "A move lasts until the head is at rest. A look, of any head, lasts until its picture has settled.",
        "s",
        {
            "{{head}} move": mean("oculo_motor_move_seconds"),
            "look": mean("oculo_command_seconds", "topic", 'topic="learner.look"'),
        },
    ),
    Panel(
        "Faults",
        "Each minute: a motor or camera failed, or a move ended short or was refused.",
        "short",
        {
            "{{head}} motor": per_minute("oculo_motor_faults_total"),
            "{{head}} camera": per_minute("oculo_camera_faults_total"),
            "{{head}} short move": per_minute("oculo_motor_short_moves_total"),
            "{{head}} refused: {{reason}}": per_minute("oculo_motor_refusals_total", "head, reason"),
        },
    ),
    Panel(
        "Motor",
        "1 while the head answers, and 1 while the emergency stop holds.",
        "short",
        {
            "{{head}} connected": level("oculo_motor_connected"),
            "{{head}} stopped": level("oculo_motor_stopped"),
        },
    ),
    Panel(
        "Link round trip",
        "From the broker to the motor service and back, when it was last asked for its state.",
        "s",
        {"{{head}}": level("oculo_service_round_trip_seconds", where=f'{HEAD}, service="motor"')},
    ),
    Panel(
        "Link silence",
        "Since the last heartbeat: up to 1 s when all is well. At 5 s a service counts as down.",
        "s",
        {SERVICE_LEGEND: level("oculo_service_silence_seconds", SERVICE, HEAD_OR_SHARED)},
    ),
    Panel(
        "Reconnections",
        "Times a minute that a service joined the bus again, after a restart or a break in its link.",
        "short",
        {SERVICE_LEGEND: per_minute("oculo_service_connects_total", SERVICE, HEAD_OR_SHARED)},
    ),
    Panel(
        "Bus",
        "Messages each second, for all heads.",
        "short",
        {
            "received": rate("oculo_broker_messages_total", "job", ""),
            "refused: {{code}}": rate("oculo_broker_refusals_total", "code", ""),
            "connections with an unknown key": rate("oculo_broker_turned_away_total", "job", ""),
        },
    ),
]

ANALYSIS = [
    Panel(
        "Queue",
        "Unfinished jobs, by state.",
        "short",
        {"{{state}}": level("oculo_jobs", "state", 'state!~"done|failed|cancelled"')},
    ),
    Panel(
        "Networks waiting",
        "Networks that are still to be trained.",
        "short",
        {"networks": level("oculo_jobs_pending_networks", "job", "")},
    ),
    Panel(
        "Workers",
        "Each worker's slots, how many are busy, and how often each minute a task's process died.",
        "short",
        {
            "{{replica}} slots": level("oculo_worker_slots", "replica", ""),
            "{{replica}} busy": level("oculo_worker_busy_slots", "replica", ""),
            "{{replica}} crashes": per_minute("oculo_worker_crashes_total", "replica", ""),
        },
    ),
    Panel(
        "Throughput",
        "Weight updates each second.",
        "short",
        {"{{replica}}": rate("oculo_worker_updates_total", "replica", "")},
    ),
    Panel(
        "Residual error",
        "Of the newest finished job, beside the error of always predicting the mean patch.",
        "short",
        {
            "{{head}} {{source}}": level("oculo_jobs_residual_error", "head, source"),
            "{{head}} {{source}}, mean patch": level("oculo_jobs_mean_patch_error", "head, source"),
        },
    ),
    Panel(
        "Ended jobs",
        "Jobs still on record, by how they ended.",
        "short",
        {"{{state}}": level("oculo_jobs", "state", 'state=~"done|failed|cancelled"')},
    ),
    Panel(
        "Time without progress",
        "For how long a job has waited while no worker advanced.",
        "s",
        {"stalled": level("oculo_jobs_stalled_seconds", "job", "")},
    ),
    Panel(
        "Stored data",
        "Room in Redis that jobs hold or have reserved.",
        "bytes",
        {"jobs": level("oculo_jobs_stored_bytes", "job", "")},
    ),
]

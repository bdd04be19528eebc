"""Named rigs, and rigs drawn at random."""

from dataclasses import replace

import numpy as np

from oculo.errors import Code, OculoError
from oculo_sim.rig import Rig

PRESETS = {
    "level": Rig(),
    "mirrored": Rig(roll_deg=25, mirror=True, steps_per_degree=(-20, 33)),
    "fisheye": Rig(lens="fisheye", fov_deg=120),
    "ceiling": Rig(base_roll_deg=180, pitch_deg=30, delay_s=0.6, clock=True),
    "backlash": Rig(backlash_deg=1.0),
    "cheap": Rig(
        fov_deg=75,
        distortion=0.12,
        decentre_px=(9, -6),
        roll_deg=-4,
        yaw_deg=3,
        base_pitch_deg=8,
        steps_per_degree=(11.4, -11.4),
        backlash_deg=0.5,
        speed_deg_s=90,
        fps=15,
        delay_s=0.2,
        noise=4,
        blur_px=1.0,
        exposure_swing=0.15,
    ),
    "hd": Rig(width=1920, height=1080, fps=10),
    "zoom": Rig(
        zoom=20,
        wander_px=(14, -9),
        distortion=0.06,
        decentre_px=(5, 4),
        readout_s=0.02,
        speed_deg_s=156,
        drives=True,
        speed_table="evi",
        acceleration_deg_s2=900,
    ),
    "worn": Rig(gain_swing=0.08, skew_deg=3, sag_deg=2, dead_band_deg=0.1, ringing_deg=0.3, readout_s=0.02),
    "offset": Rig(lens_offset_m=0.1),
    "dim": Rig(light=0.3, noise=7, blur_px=0.8),
}


def preset(name: str) -> Rig:
    if name.lower() not in PRESETS:
        raise OculoError(f"There is no rig '{name}'. Choose from: {', '.join(PRESETS)}.", Code.INVALID)
    return PRESETS[name.lower()]


def random_rig(random: np.random.Generator) -> Rig:
    """Any lens on any mount, at 10 to 250 steps a degree."""
    fisheye = random.random() < 0.3
    steps = np.exp(random.uniform(np.log(15), np.log(165))) * random.uniform(2 / 3, 1.5, 2)
    pan_steps, tilt_steps = steps * random.choice([-1, 1], 2)
    return Rig(
        lens="fisheye" if fisheye else "pinhole",
        fov_deg=random.uniform(100, 140) if fisheye else random.uniform(35, 85),
        distortion=random.uniform(-0.05, 0.12),
        decentre_px=(random.normal(0, 6), random.normal(0, 6)),
        mirror=random.random() < 0.3,
        roll_deg=90 * random.choice([0, 0, 0, 1, 2]) + random.normal(0, 8),
        yaw_deg=random.normal(0, 2),
        pitch_deg=random.uniform(-30, 20),
        base_roll_deg=180 * random.integers(2) + random.normal(0, 3),
        steps_per_degree=(pan_steps, tilt_steps),
        noise=random.uniform(1, 3),
    )


def flawed_rig(random: np.random.Generator) -> Rig:
    """A random rig with every mechanical flaw, each of a random size."""
    return replace(
        random_rig(random),
        gain_swing=random.uniform(-0.08, 0.08),
        skew_deg=random.uniform(-3, 3),
        sag_deg=random.uniform(0, 2),
        backlash_deg=random.uniform(0, 0.6),
        dead_band_deg=random.uniform(0, 0.1),
        ringing_deg=random.uniform(0, 0.3),
        readout_s=random.uniform(0, 0.03),
        acceleration_deg_s2=random.uniform(300, 1500),
        start_s=random.uniform(0, 0.2),
    )

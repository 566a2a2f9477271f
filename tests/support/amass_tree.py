"""AMASS-style files cut from a known motion."""

import numpy as np


def write_take(path, motion, width=156, **changes):
    """A change of None leaves that key out."""
    poses = np.zeros((len(motion), width))
    poses[:, :66] = motion.poses[:, :22].reshape(len(motion), 66)
    arrays = {
        "poses": poses,
        "trans": motion.translation,
        "betas": np.pad(motion.betas, (0, 16 - len(motion.betas))),
        "gender": "male",
        "mocap_framerate": motion.fps,
        "dmpls": np.zeros((len(motion), 8)),
    } | changes
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})
    return path

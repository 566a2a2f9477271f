"""A known clip as a video, and as the track file that 4D-Humans would write for it."""

import joblib
import numpy as np
from PIL import Image
from pycocotools import mask as coco
from scipy import ndimage
from scipy.spatial.transform import Rotation

from motion_jax.geometry.camera import looking_at
from motion_jax.render.encoders import encode_mp4
from motion_jax.render.raster import rasterise

WIDTH, HEIGHT = 320, 180
PERSON = (255, 0, 255)


def far_camera(motion, body, pitch=-12):
    """With the tracker's own focal length."""
    middle, slope = motion.joints(body)[:, 0].mean(0), np.radians(pitch)
    eye = middle - 130 * np.array([0.6 * np.cos(slope), 0.8 * np.cos(slope), np.sin(slope)])
    return looking_at(eye, middle, 5000 / 256 * WIDTH, WIDTH, HEIGHT)


def records(motion, body, camera, has_masks=False):
    """Also returns the person's pixels in each frame, if `has_masks`."""
    rest = motion.shaped(body).joints[0]
    pelvis = camera.to_camera_space(motion.translation + rest)
    meshes = motion.vertices(body) if has_masks else [None] * len(motion)
    content, masks = {}, []
    for time, (pose, mesh) in enumerate(zip(motion.poses, meshes, strict=True)):
        local = Rotation.from_rotvec(np.pad(pose[:22], ((0, 2), (0, 0)))).as_matrix()
        smpl = {
            "global_orient": np.float32(camera.rotation @ local[:1]),
            "body_pose": np.float32(local[1:]),
            "betas": np.zeros(10, np.float32),
        }
        joints = np.zeros((45, 3), np.float32)
        joints[8] = 0, -0.23, 0.02  # SMPL's rest pelvis, which is not this body's
        mask = None
        if has_masks:
            masks.append(rasterise(mesh, body.faces, camera, cull=True).face >= 0)
            mask = coco.encode(np.asfortranarray(masks[-1][..., None].astype(np.uint8)))
        content[f"outputs/_DEMO/clip/img/{time + 1:06}.jpg"] = {
            **{"time": time, "shot": 0, "tid": [1], "tracked_time": [0], "tracked_ids": [1]},
            **{"smpl": [smpl], "camera": [pelvis[time] - joints[8]], "3d_joints": [joints]},
            **{"size": [[HEIGHT, WIDTH]], "bbox": [np.float32([0, 0, 9, 9])], "mask": [mask]},
            "conf": [np.float32(0.99)],
        }
    return content, masks


def write_tracks(content, path):
    joblib.dump(content, path, compress=3)
    return path


def scenery(width=WIDTH):
    """Grey blotches, so that there is something for optical flow to follow."""
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(HEIGHT, width)), 3)
    return np.uint8(np.clip(128 + 40 * noise / noise.std(), 0, 255))[..., None].repeat(3, -1)


def write_video(masks, fps, path, pan=0):
    """`pan` is in pixels a frame."""
    wide = scenery(WIDTH + pan * len(masks))
    frames = (
        np.where(mask[..., None], np.uint8(PERSON), wide[:, pan * time :][:, :WIDTH])
        for time, mask in enumerate(masks)
    )
    encode_mp4(map(Image.fromarray, frames), fps, path)

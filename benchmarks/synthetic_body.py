"""Body files with the array shapes of the licensed ones, grown from the open body.

Benchmarks and tests use them in place of SMPL-H and SMPL-X. No number here comes from either.
"""

from pathlib import Path

import numpy as np

from motion_jax.assets import OPEN_BODY
from motion_jax.body.joints import NUM_JOINTS, PARENTS


def synthetic_body(gender="neutral", vertices=6890, joints=52, seed=0):
    """The seven arrays of a model file, with pose blend shapes of about a centimetre."""
    rng = np.random.default_rng(seed)
    source = dict(np.load(OPEN_BODY / f"open_{gender}.npz"))

    # A vertex at a face's centre keeps the mesh closed, and gives SMPL's 13,776 faces at 6,890.
    faces, count = source["f"].astype(np.int64), len(source["v_template"])
    chosen = rng.choice(len(faces), vertices - count, replace=False)
    split, centres = faces[chosen], np.arange(count, vertices)
    fans = [np.stack([split[:, k], split[:, (k + 1) % 3], centres], 1) for k in range(3)]
    template, shapedirs, weights = (
        np.concatenate([source[key], source[key][split].mean(1)]).astype(np.float64)
        for key in ("v_template", "shapedirs", "weights")
    )

    # The joints past 22 form a chain on each wrist, and share that hand's weights.
    extra = np.arange(NUM_JOINTS, joints)
    hand = NUM_JOINTS + extra % 2
    parents = [*PARENTS, *(extra - 2)]
    weights = np.hstack([weights[:, :NUM_JOINTS], weights[:, hand] / np.bincount(hand)[hand]])
    regressor = source["J_regressor"][[*range(NUM_JOINTS), *hand]].astype(np.float64)
    regressor = np.pad(regressor, ((0, 0), (0, vertices - count)))

    # Each joint bulges the skin within some 15 cm of it. A little noise leaves no entry zero.
    distance = np.linalg.norm(template[:, None] - (regressor @ template)[1:], axis=-1)
    bulge = np.exp(-((distance / 0.15) ** 2))[:, None, :, None]
    posedirs = bulge * rng.normal(0, 0.005, (3, joints - 1, 9))
    posedirs += rng.normal(0, 5e-5, posedirs.shape)
    return {
        "v_template": template,
        "shapedirs": shapedirs,
        "posedirs": posedirs.reshape(vertices, 3, -1),
        "J_regressor": regressor,
        "weights": weights,
        "kintree_table": np.array([parents, range(joints)]).astype(np.uint32),
        "f": np.concatenate([np.delete(faces, chosen, axis=0), *fans]).astype(np.uint32),
    }


def write_smplh_folder(folder: Path, genders=("female", "male"), **options) -> Path:
    """`GENDER/model.npz` files, as in the SMPL-H download for AMASS."""
    for gender in genders:
        (folder / gender).mkdir(parents=True)
        np.savez(folder / gender / "model.npz", **synthetic_body(gender, **options))
    return folder

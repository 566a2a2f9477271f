"""The oracle: SMPL and the HUMOS physics as their equations read, on the whole mesh.

It works from a model file's own arrays, and shares no code with the package.
"""

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import expm


def skin(arrays, betas, poses, translation):
    """Vertices (T, V, 3) and joints (T, 22, 3), with a 4 × 4 transform for every vertex."""
    parents = arrays["kintree_table"][0]
    poses = jnp.pad(poses, ((0, 0), (0, len(parents) - 22), (0, 0)))
    local = expm(jnp.cross(jnp.eye(3), poses[..., None, :]))
    shaped = arrays["v_template"] + arrays["shapedirs"][..., : len(betas)] @ betas
    rest = arrays["J_regressor"] @ shaped
    features = (local[:, 1:] - jnp.eye(3)).reshape(len(poses), -1)
    unposed = shaped + jnp.einsum("vcf,tf->tvc", arrays["posedirs"], features)

    chain = []
    for joint, parent in enumerate(parents):
        offset = rest[joint] - rest[parent] if joint else rest[0] + translation
        link = jnp.tile(jnp.eye(4), (len(poses), 1, 1))
        link = link.at[:, :3, :3].set(local[:, joint]).at[:, :3, 3].set(offset)
        chain.append(chain[parent] @ link if joint else link)
    chain = jnp.stack(chain, 1)
    from_rest = chain.at[..., :3, 3].add(-jnp.einsum("tjab,jb->tja", chain[..., :3, :3], rest))
    blended = jnp.einsum("vj,tjab->tvab", arrays["weights"], from_rest)
    vertices = jnp.einsum("tvab,tvb->tva", blended[..., :3, :3], unposed) + blended[..., :3, 3]
    return vertices, chain[:, :22, :3, 3]


def measure(vertices, shares, areas, fps=20):
    """Lowest height (T,), and centre of mass, CoP, ZMP and floor load on the inner frames."""
    up = np.array([0.0, 0.0, 1.0])
    inner = vertices[1:-1]
    accelerations = (vertices[2:] - 2 * inner + vertices[:-2]) * fps**2
    centre = jnp.einsum("v,tvc->tc", shares, inner)
    momentum_rate = jnp.einsum(
        "v,tvc->tc", shares, jnp.cross(inner - centre[:, None], accelerations)
    )
    force = -9.8 * up - jnp.einsum("v,tvc->tc", shares, accelerations)
    below = centre * (1 - up)
    moment = jnp.cross(centre - below, force) - momentum_rate
    zmp = below + jnp.cross(up, moment) / (force @ up)[:, None]

    z = inner[..., 2]
    pressure = areas * jnp.where(z < 0, 1 - 100 * z, jnp.exp(-30 * jnp.abs(z)))
    cop = jnp.einsum("tv,tvc->tc", pressure, inner) / pressure.sum(1, keepdims=True)
    return {
        "lowest": vertices[..., 2].min(1),
        "centre": centre,
        "cop": cop[:, :2],
        "zmp": zmp[:, :2],
        "load": -force @ up,
    }


def losses(measured, joints):
    """The four terms, for lists with one entry per clip."""
    lowest, load, cop, zmp = (
        jnp.stack([clip[key] for clip in measured]) for key in ("lowest", "load", "cop", "zmp")
    )
    feet = jnp.stack(joints)[:, :, [7, 10, 8, 11]]
    touching = (feet[:, 1:, :, 2] < 0.015) & (feet[:, :-1, :, 2] < 0.015)
    error = jnp.linalg.norm(cop - zmp, axis=-1)
    return {
        "penetrate": jnp.mean(-lowest, where=lowest < -0.005),
        "float": jnp.mean(lowest, where=lowest >= 0.005),
        "slide": jnp.mean(touching * jnp.linalg.norm(jnp.diff(feet[..., :2], axis=1), axis=-1)),
        "dynamics": jnp.mean(
            900 * error**2 / (900 + error**2), where=(lowest[:, 1:-1] < 0.05) & (load > 1)
        ),
    }

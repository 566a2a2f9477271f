import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.synthetic_body import synthetic_body
from motion_jax import InputError, load_body
from motion_jax.body import (
    GENDERS,
    pose_joints,
    pose_vertices,
    rest_joints,
    shape_body,
    world_rotations,
)
from tests.support import plain_physics

RNG = np.random.default_rng(0)
BETAS, POSES, SHIFT = (
    RNG.normal(0, scale, shape).astype(np.float32)
    for scale, shape in ((1, 16), (0.5, (3, 22, 3)), (1, (3, 3)))
)
POSES[0] = 0


def vertices(model, gender, betas, poses, translation):
    return pose_vertices(shape_body(model, betas, gender), world_rotations(poses), translation)


@pytest.fixture(scope="module", params=[24, 52, 55], ids=["smpl", "smplh", "smplx"])
def arrays_and_model(request, tmp_path_factory):
    arrays, path = (
        synthetic_body("male", joints=request.param),
        tmp_path_factory.mktemp("b") / "male.npz",
    )
    np.savez(path, **arrays)
    return arrays, load_body(path)


def test_vertices_and_joints_match_the_plain_equations(arrays_and_model):
    arrays, model = arrays_and_model
    expected, joints = jax.jit(lambda *a: plain_physics.skin(arrays, *a))(BETAS, POSES, SHIFT)
    assert_allclose(vertices(model, "male", BETAS, POSES, SHIFT), expected, atol=1e-5)
    ours = pose_joints(rest_joints(model, BETAS, "male"), world_rotations(POSES), SHIFT)
    assert_allclose(ours, joints, atol=1e-5)
    without = vertices(model.replace(pose_directions=None), "male", BETAS, POSES, SHIFT)
    assert np.abs(without - expected).max() > 0.01


@pytest.mark.slow
def test_vertices_and_gradients_match_smplx(arrays_and_model):
    torch, lbs = pytest.importorskip("torch"), pytest.importorskip("smplx.lbs").lbs
    arrays, model = arrays_and_model
    tensors = {key: torch.tensor(value.astype(np.float64)) for key, value in arrays.items()}
    inputs = [
        torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in (BETAS, POSES, SHIFT)
    ]
    joints = arrays["weights"].shape[1]
    theirs = inputs[2][:, None] + lbs(
        inputs[0].expand(3, -1),
        torch.nn.functional.pad(inputs[1].reshape(3, 66), (0, 3 * joints - 66)),
        tensors["v_template"],
        tensors["shapedirs"],
        tensors["posedirs"].reshape(-1, 9 * (joints - 1)).T,
        tensors["J_regressor"],
        torch.tensor([-1, *arrays["kintree_table"][0, 1:].tolist()]),
        tensors["weights"],
    )[0]  # fmt: skip
    # Of unit norm, so that the gradients are in metres per unit too.
    probe = np.random.default_rng(1).normal(size=theirs.shape)
    probe /= np.linalg.norm(probe)
    expected = torch.autograd.grad((theirs * torch.tensor(probe)).sum(), inputs)

    @jax.jit
    def forward_and_back(model):
        ours, pull_back = jax.vjp(lambda *a: vertices(model, "male", *a), BETAS, POSES, SHIFT)
        return ours, pull_back(jnp.asarray(probe))

    ours, gradients = forward_and_back(model)
    assert_allclose(ours, theirs.detach(), atol=1e-5, rtol=0)
    for gradient, reference in zip(gradients, expected, strict=True):
        assert reference.abs().max() > 0.01
        assert_allclose(gradient, reference, atol=1e-5, rtol=0)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["numpy", "jit"])
def test_genders_mix_in_one_batch(smplh, wrap):
    names = ["male", "female", "male"]
    betas, poses = np.stack([BETAS, -BETAS, 0 * BETAS]), np.stack([POSES, POSES[::-1], -POSES])
    genders = np.array([GENDERS.index(name) for name in names])
    mixed = wrap(vertices)(smplh, genders, betas, poses, np.stack([SHIFT] * 3))
    for row, name in enumerate(names):
        assert_allclose(mixed[row], vertices(smplh, name, betas[row], poses[row], SHIFT), atol=2e-6)


def test_one_body_takes_any_leading_axes(body):
    flat = vertices(body, "female", BETAS, POSES, SHIFT)
    assert_allclose(vertices(body, "female", BETAS, POSES[1], SHIFT[1]), flat[1], atol=1e-6)
    assert_allclose(vertices(body, "female", BETAS, POSES[:, None], SHIFT[:, None])[:, 0], flat)


def test_a_missing_gender_is_never_replaced_by_another(smplh):
    with pytest.raises(InputError, match="female and male, not neutral"):
        shape_body(smplh, BETAS, "neutral")
    assert np.isnan(jax.jit(rest_joints)(smplh, BETAS, GENDERS.index("neutral"))).all()

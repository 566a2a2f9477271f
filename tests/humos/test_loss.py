import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.spatial.transform import Rotation

from motion_jax import load_config
from motion_jax.body import pose_joints, shape_body, world_rotations
from motion_jax.geometry.rotations import about_z
from motion_jax.humos import Humos, features
from motion_jax.humos.loss import canonical_clips
from motion_jax.humos.task import make_task
from motion_jax.physics import cut_into_parts, fill_with_balls, self_penetration
from tests.support.batches import batch_of

TERMS = {"reconstruction", "cycle", "penetrate", "float", "slide", "dynamics", "kl", "embedding"}


@pytest.fixture(scope="module")
def config():
    return load_config(
        "humos:debug", {"network.layers": 1, "frames": 16, "batch_size": 8}
    ).to_dict()


@pytest.fixture(scope="module")
def task(config):
    return make_task(config)


@pytest.fixture(scope="module")
def variables(task):
    return jax.device_get(jax.jit(task.init)(jax.random.key(0)))


@pytest.mark.parametrize("degrees", [45, 90, 179])
def test_the_canonical_frame_forgets_place_and_heading_and_nothing_else(sample, body, degrees):
    clip, rest = sample[:20], sample.shaped(body).joints
    world, yaw = clip.world_rotations(), about_z(np.radians(degrees))
    turned = features.turn(world, clip.translation, rest[0], np.radians(degrees))
    assert_allclose(pose_joints(rest, *turned), clip.joints(body) @ yaw.T, atol=1e-5)
    first = features.canonicalise(world, clip.translation, rest[0])
    second = features.canonicalise(turned[0], turned[1] + [3, 4, 0], rest[0])
    assert_allclose(features.to_features(*first), features.to_features(*second), atol=1e-5)
    forward = first[0][0, 0, :, 2]
    assert abs(forward[0]) < 1e-6 and forward[1] < -0.9
    assert_allclose(first[1][0], [0, 0, clip.translation[0, 2]], atol=1e-6)


def test_identity_codes_gender_as_the_paper_does():
    assert features.to_identity(np.zeros((3, 10)), np.arange(3))[:, -1].tolist() == [-1, 0, 1]


def test_a_batch_is_a_pure_function_of_seed_and_step(task, config):
    later = batch_of(task.stages[0], 9, 8)
    assert_equal(later, batch_of(make_task(config).stages[1], 9, 8))
    for other, step in ((task, 8), (make_task(config | {"seed": 1}), 9)):
        assert (later["poses"] != batch_of(other.stages[0], step, 8)["poses"]).any()


def test_reconstruction_and_kl_match_a_calculation_by_hand(task, variables, sample, body):
    """With zero weights the networks give out their last biases, whatever comes in."""
    params = jax.tree.map(np.zeros_like, variables["params"])
    params["encoder"]["transformer"]["layers"]["feed_forward_norm"]["bias"] += 0.5
    params["decoder"]["head"]["bias"][135:] = 3
    batch, statistics = batch_of(task.stages[0], 0, 8), variables["statistics"]
    batch["valid"][:, 10:] = False
    loss = jax.jit(task.stages[0].loss, static_argnums=3)
    terms = loss(variables | {"params": params}, batch, jax.random.key(0), False).terms
    assert terms["kl"] == pytest.approx((np.exp(0.5) + 0.25 - 1 - 0.5) / 2, rel=1e-5)

    def smooth_l1(d):
        return np.where(abs(d) < 1, d**2 / 2, abs(d) - 0.5).mean()

    world, translation = (array[:, :10] for array in canonical_clips(body, batch))
    mean_world, mean_translation = features.from_features(statistics["motion_mean"])
    angles = Rotation.from_matrix(
        (world @ mean_world.swapaxes(-1, -2)).reshape(-1, 3, 3)
    ).magnitude()
    betas = (sample.betas - statistics["identity_mean"][:10]) / statistics["identity_std"][:10]
    expected = (
        angles.mean() + smooth_l1(translation - mean_translation) + smooth_l1(3 - betas) + 2.5
    )
    assert terms["reconstruction"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
def test_the_total_is_weighted_and_every_terms_gradient_reaches_the_decoder(
    task, variables, config
):
    stage = task.stages[1]

    @jax.jit
    def run(params):
        def terms(params):
            loss = stage.loss(
                variables | {"params": params}, batch_of(stage, 0, 8), jax.random.key(1), True
            )
            return loss.terms, loss.total

        values, pull_back, total = jax.vjp(terms, params, has_aux=True)
        rows = dict(zip(values, np.eye(len(values), dtype=np.float32), strict=True))
        return values, total, jax.lax.map(pull_back, rows)[0]["decoder"]

    values, total, gradients = jax.device_get(run(variables["params"]))
    assert set(values) == TERMS
    assert total == pytest.approx(sum(config["loss"][name] * values[name] for name in TERMS))
    first_layer = gradients["transformer"]["layers"]["attention"]["qkv"]["kernel"]
    for name, gradient in zip(values, first_layer, strict=True):
        assert 0 < np.abs(gradient).max() < np.inf, name


@pytest.mark.slow
def test_the_overlap_term_is_the_depth_of_the_limbs_in_each_target_body(body):
    """An untrained residual model keeps the source's rotations."""
    sizes = {"network.width": 8, "network.layers": 1, "frames": 8, "batch_size": 4}
    task = make_task(load_config("humos:small", sizes | {"data": "sample"}).to_dict())
    stage, key = task.stages[0], jax.random.key(0)
    batch = batch_of(stage, 0, 4)
    terms = jax.jit(lambda: stage.loss(task.init(key), batch, key, False).terms)()

    @jax.jit
    def depth(betas, gender, poses):
        balls = fill_with_balls(shape_body(body, betas, gender), parts)
        return self_penetration(balls, world_rotations(poses)).sum(-1).mean()

    parts = cut_into_parts(body)
    depths = map(depth, batch["target_betas"], batch["target_gender"], batch["poses"])
    assert 0.001 < terms["limb_overlap"] == pytest.approx(np.mean(list(depths)), rel=1e-2)
    assert 0 <= terms["lost_touch"] < 0.1


class OneClipAtATime(Humos):
    def encode(self, motion, identity, valid, training=False):
        assert motion.ndim == 2
        return super().encode(motion, identity, valid, training)


def test_the_whole_batch_gets_the_dropout_that_a_subclass_gets_clip_by_clip(config, variables):
    def terms(network_class, training=True):
        stage = make_task(config | {"network_class": network_class}).stages[1]
        loss = jax.jit(stage.loss, static_argnums=3)
        return jax.device_get(
            loss(variables, batch_of(stage, 0, 8), jax.random.key(1), training).terms
        )

    whole, by_clip = terms(None), terms(OneClipAtATime)
    for name in ("reconstruction", "cycle", "kl", "embedding"):
        assert whole[name] == pytest.approx(by_clip[name], rel=1e-5)
    assert whole["cycle"] != pytest.approx(terms(None, training=False)["cycle"], rel=1e-3)

import av
import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageOps

from motion_jax import InputWarning, generate, read_motion, score, write_generated
from motion_jax.assets import SAMPLE_CLIP, SAMPLE_SCENE, SHIPPED_MODELS
from motion_jax.formats.amass import read_camera
from motion_jax.geometry.camera import centred_camera, looking_at
from motion_jax.move_in_2d import Generated
from motion_jax.move_in_2d.evaluation import metrics
from motion_jax.move_in_2d.scene import champ, framing
from motion_jax.move_in_2d.scene.panoramas import cut_view, read_panorama
from motion_jax.move_in_2d.scene.pictures import focal_length
from motion_jax.move_in_2d.scene.placing import aimed, angles


@pytest.fixture
def model(generator):
    return generator


@pytest.fixture(scope="module")
def photo():
    picture = Image.new("RGB", (400, 300), "skyblue")
    picture.paste("grey", (0, 120, 400, 300))
    return picture


@pytest.fixture
def known(clip, body, photo):
    pelvis = clip.joints(body)[0, 0]
    camera = looking_at(pelvis + np.array([3, 4, 0.6]), pelvis, 350, *photo.size)
    return Generated(clip[:3], camera, photo, body)


def test_the_shipped_model_is_small():
    assert sum(file.stat().st_size for file in SHIPPED_MODELS["move_in_2d:small"].iterdir()) < 15e6


def test_it_does_what_is_asked_without_gliding(model, body):
    def measured(text):
        clips = (generate(text, SAMPLE_SCENE, seed=seed, model=model).motion for seed in range(3))
        rows = [metrics.movement(clip.joints(body), clip.fps) for clip in clips]
        return {key: np.mean([row[key] for row in rows]) for key in rows[0]}

    walk, run, jump = map(measured, ["a woman walks", "a man is running", "someone jumps up"])
    assert 0.7 < walk["speed_m_s"] < 1.6 and run["speed_m_s"] > 1.7 * walk["speed_m_s"]
    assert walk["slower_toe_cm_s"] < 10 and walk["acceleration_m_s2"] < 8
    assert (jump["airborne_percent"], walk["airborne_percent"]) == (100, 0)


def test_it_reads_the_cameras_pitch_from_an_unseen_place(model, real_data):
    panorama = read_panorama(real_data("panoramas/park.jpg"), 60)
    for pitch in (-0.25, 0.1):
        camera = centred_camera(aimed(pitch), np.zeros(3), focal_length(60), np.array([280, 168]))
        made = generate("a person waves", cut_view(panorama, camera, 1.0), model=model)
        assert angles(made.camera.rotation)[0] == pytest.approx(pitch, abs=0.08)


def test_a_strange_prompt_gets_a_warning(model):
    photo = SAMPLE_SCENE
    with pytest.warns(InputWarning, match="far from every caption"):
        generate("a person rides a horse in the park", photo, model=model)
    generate("a child runs across the plaza", photo, model=model)  # A warning would fail the test.


def test_a_long_clip_has_no_seam_and_stays_in_a_narrow_photo(model, body):
    photo = ImageOps.fit(Image.open(SAMPLE_SCENE), (150, 300))
    made = generate("a person walks", photo, seconds=9, model=model)
    joints = made.motion.joints(body)
    jolts = np.linalg.norm(np.diff(joints, 2, axis=0), axis=-1).mean(1)
    assert len(joints) == 180 and jolts.max() < 1.5 * jolts[:58].max()
    pixels = made.camera.project(joints)
    assert (pixels > 0).all() and (pixels < (150, 300)).all()


@pytest.mark.slow
def test_the_command_writes_a_clip_with_its_camera_and_a_rig(cli, model, photo, body, tmp_path):
    ImageOps.fit(Image.open(SAMPLE_SCENE), photo.size).save(tmp_path / "photo.jpg")
    command = "generate", "--text", "a person walks", "--scene", tmp_path / "photo.jpg", "--out"
    assert cli(*command, tmp_path / "a.npz", "--at", "120,250", "--seconds", 2, "--refine")[0] == 0
    motion, camera = read_motion(tmp_path / "a.npz"), read_camera(tmp_path / "a.npz")
    assert (len(motion), camera.width) == (40, 400)
    np.testing.assert_allclose(
        camera.project(motion.joints(body)[0, 0] * [1, 1, 0]), (120, 250), atol=0.1
    )
    assert score(motion, body)["penetrate_cm"] < 0.1
    assert cli(*command, tmp_path / "a.bvh", "--rig", SAMPLE_CLIP, "--fps", 30)[0] == 0
    assert "LeftUpLeg" in (tmp_path / "a.bvh").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--text", " "], "The prompt is empty"),
        (["--scene", SAMPLE_CLIP], "is no whole picture"),
        (["--at", "401,5"], "outside the photo"),
        (["--via", "5,301"], "outside the photo"),
        (["--to", "5,5", "--seat", "6,6"], "both say where to end"),
        (["--field-of-view", "200"], "Give 10 to 130"),
        (["--count", "0"], "Give 1 to 10,000"),
        (["--edit", SAMPLE_CLIP], "--edit goes with"),
        (["--edit", SAMPLE_CLIP, "--keep-joints", "tail"], "'tail' names no joints"),
        (["--edit", SAMPLE_CLIP, "--keep-times", "3-2"], "--keep-times has 3-2"),
        (["--seconds", "nan"], "seconds must be a finite number"),
        (["--steps", "0"], "sampling.steps"),
        (["--text-encoder", SAMPLE_CLIP.parent], "has no config.json"),
        (["--model", "lpn:small"], "is a model of lpn"),
    ],
)
def test_bad_input_gets_one_message(cli, photo, tmp_path, flags, message):
    photo.save(tmp_path / "photo.png")
    good = "--text", "walk", "--scene", tmp_path / "photo.png", "--out", tmp_path / "out.npz"
    status, _, error = cli("generate", *good, *flags)
    assert status == 1 and message in error and error.count("\n") == 1
    assert not (tmp_path / "out.npz").exists()


def test_a_pixel_above_the_horizon_still_gets_the_person(known, body):
    with pytest.warns(InputWarning, match="horizon"):
        camera = framing.started_at(
            joints := known.motion.joints(body), known.camera, np.array([90, 40])
        )
    np.testing.assert_allclose(camera.project(joints[0, 0] * [1, 1, 0]), (90, 40), atol=0.01)


def test_pictures_and_videos_show_the_body_where_the_camera_sees_it(known, body, tmp_path):
    for name in ("a.png", "a.mp4"):
        write_generated(known, tmp_path / name)
    with av.open(tmp_path / "a.mp4") as video:
        frames = [frame.to_image() for frame in video.decode(video=0)]
    assert len(frames) == 4
    for picture in (Image.open(tmp_path / "a.png"), frames[0]):
        red, _, blue = np.moveaxis(np.asarray(picture.resize(known.photo.size), int), -1, 0)
        columns, rows = known.camera.project(known.motion.joints(body)[0, :10]).astype(int).T
        assert (red > blue + 20)[rows, columns].all() and (red > blue + 20).mean() < 0.04


def test_champs_maps_follow_its_conventions(known, body, tmp_path):
    viridis = matplotlib.colormaps["viridis"](np.arange(24) * 10)[:, :3]
    np.testing.assert_array_equal(champ.PALETTE, np.round(255 * viridis))
    champ.write_champ(known, tmp_path)
    for name in champ.FOLDERS:
        assert sorted(path.name for path in (tmp_path / name).iterdir()) == [
            "0000.png",
            "0001.png",
            "0002.png",
        ]
    mask, depth, normal, parts = (
        np.asarray(Image.open(tmp_path / n / "0000.png")) for n in champ.FOLDERS
    )
    is_body = mask[..., 0] == 255
    assert mask.shape == (576, 768, 3) and not any(
        m[~is_body].any() for m in (mask, depth, normal, parts)
    )
    assert np.ptp(depth[is_body]) == 255 and normal[is_body, 2].mean() > 200
    rows, columns = np.nonzero(is_body)
    crown, top = (rows[0], columns[rows == rows[0]]), rows < rows[0] + 15
    assert normal[crown][:, 1].min() > 200 and (parts[crown] == champ.PALETTE[15]).all()
    assert np.corrcoef(columns[top], normal[rows[top], columns[top], 0])[0, 1] > 0.8
    vertices = known.motion.vertices(body)[0]
    nearest = vertices[known.camera.to_camera_space(vertices)[:, 2].argmin()]
    column, row = known.camera.resized(768, 576).project(nearest).astype(int)
    assert depth[row, column, 0] > 240

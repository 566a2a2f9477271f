import pickle
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.synthetic_body import synthetic_body
from motion_jax import InputError, InputWarning, load_body
from motion_jax.assets import OPEN_BODY
from motion_jax.body import betas_for, height_and_mass
from motion_jax.body.loading import check_same_body, describe

OPEN_MALE = dict(np.load(OPEN_BODY / "open_male.npz"))


@pytest.mark.parametrize(
    ("name", "gender"),
    [
        ("basicModel_f_lbs_10_207_0_v1.0.0.pkl", "female"),
        ("basicmodel_m_lbs_10_207_0_v1.1.0.pkl", "male"),
        ("SMPLH_FEMALE.pkl", "female"),
        ("male/SMPL_NEUTRAL.pkl", "neutral"),
        ("female/model.pkl", "female"),
    ],
)
def test_the_gender_comes_from_the_path(tmp_path, name, gender):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(pickle.dumps(OPEN_MALE))
    assert load_body(tmp_path / name).genders == (gender,)


def test_a_file_of_no_gender_serves_all_with_a_warning(tmp_path):
    np.savez(tmp_path / "body.npz", **OPEN_MALE)
    with pytest.warns(InputWarning, match="names no gender"):
        model = load_body(tmp_path / "body.npz")
    assert len(model.genders) == 3
    assert model.name.startswith("custom-")


def test_bodies_are_named_by_content(smplh, tmp_path):
    assert (smplh.name, smplh.genders) == ("smplh", ("female", "male"))
    assert smplh.pose_directions.shape == (2, 189, 3, 6890)
    assert load_body(OPEN_BODY / "open_male.npz").name == "open"
    np.savez(tmp_path / "male.npz", **synthetic_body(joints=24))
    assert load_body(tmp_path).name == "smpl"


def test_a_download_loads_from_its_archive_or_the_environment(
    smplh, smplh_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv(
        "MOTION_JAX_BODY", shutil.make_archive(tmp_path / "smplh", "tar", smplh_folder)
    )
    assert_array_equal(load_body().template, smplh.template)
    assert load_body("open").name == "open"


def test_smplx_expressions_are_not_taken_for_shape(tmp_path):
    arrays = synthetic_body(vertices=4000, joints=55)
    arrays["shapedirs"] = np.pad(arrays["shapedirs"], ((0, 0), (0, 0), (0, 4)))
    np.savez(tmp_path / "SMPLX_MALE.npz", **arrays, joint2num=np.array({"Pelvis": 0}))
    with pytest.warns(InputWarning, match=r"SMPL-X v1\.0"):  # Only that version has 20 columns.
        model = load_body(tmp_path)
        with pytest.raises(InputError, match="has 10 shape coefficients, so 16 cannot"):
            load_body(tmp_path, num_betas=16)
    assert (model.name, model.num_betas) == ("smplx", 10)


def test_an_smplx_download_that_amass_was_not_fitted_to_is_told_by_its_names(tmp_path):
    folder = tmp_path / "models/smplx"
    folder.mkdir(parents=True)
    np.savez(folder / "SMPLX_MALE.npz", **synthetic_body(vertices=4000, joints=55))
    load_body(folder)  # Nothing shows the version, and a warning would be an error here.
    with pytest.warns(InputWarning, match="removed head bun"):
        load_body(shutil.make_archive(tmp_path / "models_smplx_v1_1", "tar", tmp_path, "models"))
    (folder / "smplx_npz.zip").touch()
    with pytest.warns(InputWarning, match="removed head bun"):
        load_body(folder)
    load_body(folder.parent.rename(tmp_path / "models_lockedhead"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": "lbs"}, "no array of numbers named 'weights'"),
        ({"weights": OPEN_MALE["weights"][1:]}, r"'weights' is \(3999, 24\)"),
        ({"v_template": OPEN_MALE["v_template"] * np.nan}, "has a NaN"),
        ({"kintree_table": 0 * OPEN_MALE["kintree_table"]}, "SMPL's 22 joints"),
        ({"f": OPEN_MALE["f"] + 1}, "a vertex that does not exist"),
    ],
)
def test_a_broken_file_says_what_is_wrong(tmp_path, change, message):
    np.savez(tmp_path / "male.npz", **OPEN_MALE | change)
    with pytest.raises(InputError, match=message):
        load_body(tmp_path)


def test_other_files_of_one_family_are_told_apart(smplh, body):
    check_same_body(smplh, describe(smplh), "It")
    with pytest.raises(InputError, match="other files of it"):
        check_same_body(smplh.replace(template=smplh.template * 1.01), describe(smplh), "It")
    with pytest.raises(InputError, match="smplh body, not the open body"):
        check_same_body(body, describe(smplh), "It")


@pytest.mark.parametrize(
    ("gender", "height", "mass"), [("female", 1.61, 65), ("male", 1.79, 79), ("neutral", 1.70, 71)]
)
def test_the_mean_bodies_have_their_published_sizes(body, gender, height, mass):
    assert height_and_mass(body, np.zeros(10), gender) == pytest.approx((height, mass), rel=0.008)


@pytest.mark.parametrize(("gender", "size"), [("female", (1.5, 85)), ("male", (1.95, 70))])
def test_betas_reach_a_requested_size(body, gender, size):
    betas = betas_for(body, gender, *size)
    assert height_and_mass(body, betas, gender) == pytest.approx(size, rel=1e-3)


def test_the_open_body_is_what_its_files_give_when_they_are_read_whole():
    np.testing.assert_equal(vars(load_body("open")), vars(load_body(OPEN_BODY)))

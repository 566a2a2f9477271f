import pytest

from motion_jax import InputError, load_config


def test_the_paper_preset_has_the_published_settings():
    config = load_config("humos")
    assert (config.batch_size, config.frames, config.learning_rate) == (60, 200, 1e-5)
    weights = config.loss
    assert (weights.cycle, weights.penetrate, weights.float, weights.slide) == (1, 1, 1, 1)
    assert (weights.dynamics, weights.kl, weights.embedding) == (1e-4, 1e-5, 1e-2)


def test_overrides_take_the_type_of_their_key():
    config = load_config(
        "humos:debug", {"steps": "1e3", "loss.kl": "0", "remat": "True", "data": 7}
    )
    assert (config.steps, config.loss.kl, config.remat, config.data) == (
        1000,
        0.0,
        True,
        "7",
    )


def test_a_users_file_can_build_on_a_preset(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from motion_jax import load_config\n"
        "def get_config(preset='debug'): return load_config(f'humos:{preset}', {'seed': 5})\n"
    )
    assert load_config(str(tmp_path / "mine.py")).frames == 32
    assert load_config(f"{tmp_path}/mine.py:paper").seed == 5


@pytest.mark.parametrize(
    ("spec", "overrides", "message"),
    [
        ("humos", {"stepz": 1}, "no key 'stepz'. Did you mean 'steps'"),
        ("humos", {"loss.dynamic": 1}, "Did you mean 'loss.dynamics'"),
        ("humos", {"steps": "1.5"}, "'steps' takes a whole number"),
        ("humos", {"learning_rate": "nan"}, "takes a finite number"),
        ("humos:tiny", {}, "The presets are"),
        ("hummus", {}, "one of: humos"),
    ],
)
def test_a_mistake_gets_its_cure(spec, overrides, message):
    with pytest.raises(InputError, match=message):
        load_config(spec, overrides)

"""Small files under the names that the manual gives its readers' own."""

import json
import shutil
import tarfile
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pillow_heif
from PIL import Image

from benchmarks.directing.photos import PLACES
from benchmarks.synthetic_body import synthetic_body
from motion_jax import load_body, read_motion, to_joints, write_motion
from motion_jax.assets import SAMPLE_CLIP, SAMPLE_SCENE
from motion_jax.formats import read_bvh, write_bvh
from motion_jax.lpn import walk
from tests.released import recipes
from tests.support import tracked
from tests.support.amass_tree import write_take
from tests.support.gltf_variants import write_character
from tests.support.rigs import mixamo_character

ROOT = Path(__file__).parents[2]


def take(path, frames=66):
    write_bvh(read_bvh(SAMPLE_CLIP)[:frames], path)


def clip(path):
    write_motion(read_motion(SAMPLE_CLIP)[:65], path)


def mdm_results(path):
    joints = to_joints(read_motion(SAMPLE_CLIP)[:20]).reshape(2, 10, 22, 3)
    np.save(path, {"motion": joints.transpose(0, 2, 3, 1), "lengths": np.array([10, 9])})


def wham_output(path):
    motion = read_motion(SAMPLE_CLIP)[:10]
    joblib.dump({0: {"pose_world": motion.poses, "trans_world": motion.translation}}, path)


def photo(path):
    pillow_heif.register_heif_opener()
    Image.open(SAMPLE_SCENE).resize((1200, 1600) if path.suffix == ".heic" else (200, 120)).save(
        path
    )


def takes(*names):
    return lambda folder: [take(folder / f"{name}.bvh", 90) for name in names]


def packed(fill):
    def make(path):
        with tempfile.TemporaryDirectory() as folder:
            fill(Path(folder))
            if path.suffix == ".zip":
                shutil.make_archive(path.with_suffix(""), "zip", folder)
            else:
                with tarfile.open(path, "w:xz", preset=0) as archive:
                    archive.add(folder, ".")

    return make


def smplh(folder):
    """With its pose blend shapes in whole millimetres, since xz takes a minute over noise."""
    for gender in ("female", "male"):
        arrays = synthetic_body(gender, vertices=4000)
        arrays["posedirs"] = np.float16(np.int8(1000 * arrays["posedirs"])) / np.float16(1000)
        (folder / gender).mkdir(parents=True)
        np.savez(folder / gender / "model.npz", **arrays)


def styles(folder):
    for style in ("Angry", "Drunk"):
        write_bvh(walk(style, seconds=4), folder / f"{style}_FW.bvh")


def amass(folder):
    for subject in range(3):
        write_take(folder / f"KIT/{subject}/hop_poses.npz", read_motion(SAMPLE_CLIP)[:70])


def humanml3d(folder):
    folder.mkdir()
    rows = [f"./pose_data/KIT/{n}/hop_poses.npy,0,65,00000{n}.npy" for n in range(3)]
    (folder / "index.csv").write_text(
        "\n".join(["source_path,start_frame,end_frame,new_name", *rows])
    )
    for number, split in enumerate(("train", "val", "test")):
        (folder / f"{split}.txt").write_text(f"00000{number}")
        write_motion(read_motion(SAMPLE_CLIP)[:70], folder / f"new_joints/00000{number}.npy")
        (folder / "texts").mkdir(exist_ok=True)
        (folder / f"texts/00000{number}.txt").write_text("a man hops#a/DET man/NOUN#0.0#0.0")


def tracks_or_video(path):
    body, motion = load_body(), read_motion(SAMPLE_CLIP)[:20]
    content, masks = tracked.records(
        motion, body, tracked.far_camera(motion, body), path.suffix != ".pkl"
    )
    if path.suffix == ".pkl":
        tracked.write_tracks(content, path)
    else:
        path.mkdir()
        tracked.write_video(masks, 30, path / "jog.mp4")


def results(folder):
    folder.mkdir(parents=True)
    tracks_or_video(folder / "demo_jog.pkl")


def panoramas(folder):
    folder.mkdir()
    for name in ("hall", *PLACES["val"], *PLACES["test"]):
        Image.open(SAMPLE_SCENE).resize((256, 128)).save(folder / f"{name}.jpg")


def answers(folder):
    """Another tool, which only copies each pair's source onto its target."""
    folder.mkdir()
    for name, target in json.loads(Path("pairs/pairs.json").read_text()).items():
        np.savez(folder / name, **dict(np.load(f"pairs/{name}.npz")) | target)


def stored(name):
    def make(path):
        shutil.copytree(recipes.FOLDER / "datasets", "datasets", dirs_exist_ok=True)
        shutil.copytree(recipes.FOLDER / name, path)

    return make


MAKERS = {
    **dict.fromkeys(("dance.bvh", "walk.bvh", "original.bvh", "march.bvh"), take),
    **dict.fromkeys(("march_1.bvh", "march_2.bvh", "stairs.bvh"), take),
    **dict.fromkeys(("open.npz", "short.npz", "tall.npz", "result.npz", "joints.npy"), clip),
    "results.npy": mdm_results,
    "wham_output.pkl": wham_output,
    **dict.fromkeys(("park.jpg", "park.heic", "lawn.jpg"), photo),
    **dict.fromkeys(("clips/", "demo_jog.pkl"), tracks_or_video),
    **dict.fromkeys(("datasets/mocap", "datasets/cmu"), stored("datasets/humos")),
    **dict.fromkeys(("runs/a", "runs/b", "runs/small"), stored("runs/humos_residual")),
    "datasets/staged": stored("datasets/move_in_2d"),
    "hero.bvh": lambda path: write_bvh(mixamo_character(), path),
    "hero.glb": write_character,
    "library.glb": lambda path: write_character(path, ["Walk", "Dance"]),
    "cmu.tar.xz": packed(takes(*(f"{s}/a" for s in ("02", "15", "32", "74", "05", "16", "137")))),
    "accad.tar.xz": packed(takes("Female1/a")),
    "more_takes/": takes("ann/a"),
    "my_takes/": takes("ann/a", "bo/a", "cy/a"),
    "my_styles/": takes("Hop/a"),
    "cmu/": takes("02/02_01"),
    "accad/": takes("Female1/Female1_D6_CartWheel"),
    **dict.fromkeys(("joined/", "100STYLE/", "library/", "exporters/", "terrain/"), takes("a/b")),
    "mask.png": lambda path: Image.linear_gradient("L").resize((200, 120)).save(path),
    "prompts.txt": lambda path: path.write_text("a person walks\na person jumps"),
    "100STYLE.zip": packed(styles),
    "smplh.tar.xz": packed(smplh),
    "smplh": smplh,
    "amass/": amass,
    "HumanML3D/": humanml3d,
    "outputs/results": results,
    "captions.csv": lambda path: path.write_text("clip,caption\njog,a person jogs"),
    "my_captions.csv": lambda path: path.write_text("clip,caption\n*/a,a person jumps"),
    "configs/move_in_2d_captions.csv": lambda path: shutil.copytree(ROOT / "configs", "configs"),
    "panoramas/": panoramas,
    "theirs": answers,
}


def provide(name):
    if name in MAKERS and not Path(name).exists():
        MAKERS[name](Path(name))

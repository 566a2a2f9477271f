"""Move-in-2D's typed config."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Annotated, Any, Literal

import flax.linen as nn

from motion_jax.files.limits import MAX_FPS, MIN_FPS
from motion_jax.files.schema import MAX_SIZE, Count, Range, Share, Size, Weight, check_rules
from motion_jax.move_in_2d.model import Denoiser, takes
from motion_jax.move_in_2d.representations import camera_space, grounded
from motion_jax.training.config import NetworkConfig

# Each has `prepare` for a clip, `encode` for a shot of it, `decode`, and a differentiable `posed`.
_REPRESENTATIONS: dict[str, ModuleType] = {"camera": camera_space, "grounded": grounded}
CHANNELS = 147  # in both
BODY_TERMS = ("placement", "position", "velocity", "foot")  # `loss.py` explains them.


@dataclasses.dataclass(frozen=True)
class EncoderNames:
    """Each is a `NAME[@REVISION]` on Hugging Face, a folder, or "plain"."""

    text: str = "openai/clip-vit-base-patch32@refs/pr/15"  # CLIP's main has no safetensors.
    scene: str = "facebook/dinov2-base"
    rows: Size = 12  # The 12 × 20 patches are averaged down to this grid.
    columns: Size = 20


@dataclasses.dataclass(frozen=True)
class Conditioning:
    """How often training drops a condition, how much noise it adds, and what else it shows."""

    drop_both: Share = 0.1
    drop_text: Share = 0.0
    drop_scene: Share = 0.0
    drop_extra: Share = 0.2  # each of `extra_conditions`, by itself
    standardise: bool = False
    text_noise: Annotated[float, Range(0, 10)] = 0.0  # standard deviations
    scene_noise: Annotated[float, Range(0, 10)] = 0.0
    floor: bool = False  # Whether the denoiser is shown a map of the free floor.
    known_share: Share = 0.0  # of the windows, in which it is shown some of the clean values


@dataclasses.dataclass(frozen=True)
class Diffusion:
    steps: Size = 1000
    snr_scale: Annotated[float, Range(1e-4, 100)] = 1.0  # as in `diffusion.alphas_cumprod`


@dataclasses.dataclass(frozen=True)
class Sampling:
    steps: Size = 50
    eta: Share = 0.0  # 0 is DDIM. 1, with as many steps as the diffusion, is the paper's DDPM.
    guidance: Annotated[float, Range(0, 20)] = 2.5
    guides_scene: bool = True  # If not, only the text is pushed, and not the person's place.
    smoothing: Annotated[float, Range(0, 20)] = 0.0  # the deviation of a Gaussian, in frames
    # A prompt's features are moved so many times their distance from those with the other side.
    side_guidance: Annotated[float, Range(0, 10)] = 0.0


@dataclasses.dataclass(frozen=True)
class ClassifierTraining:
    """Of the ST-GCN that `evaluate` trains."""

    widths: str | int = "64,64,64,64,128,128,128,256,256,256"
    epochs: Annotated[float, Range(0, 1e6)] = 100.0
    batch_size: Size = 64
    learning_rate: Share = 1e-4
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: Share = 0.01
    # With few performers, these two keep it from learning who acts in place of the action.
    posture_noise: Share = 0.0  # radians, on each joint for a whole window
    tempo_range: Annotated[float, Range(0, 0.9)] = (
        0.0  # 0.2 plays clips up to 20% slower or faster.
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class MoveIn2dConfig(NetworkConfig):
    """Move-in-2D's keys, beside those of `TrainConfig`. The defaults are the paper's.

    Attributes:
        fps, frames, encoders: The frame rate, the window and the frozen encoders. `prepare` reads
            them too, and stores the encoders' outputs in the dataset.
        representation: "camera" is the paper's, and "grounded" is the shipped model's.
        large_motion_fraction: The share of the steps, at the end, in the paper's second stage.
        large_motion_share: The share of that stage's examples that move far.
        clip_gradient: The global norm to which gradients are clipped. 0 does not clip.
        ema_decay: Of the moving average of the parameters, which is validated and exported.
        export_float16: Whether a bundle stores its parameters in half precision.
        terms: Your own loss terms, each a function of the predicted and the real `PosedBody`, with
            a weight under `loss`.
        extra_conditions: Your own conditions, each a function from a real window, as a `Motion`,
            and a dict with its clip's "name", "subject" and "action", to a number or a vector.
    """

    model: Any = "move_in_2d"
    fps: Annotated[float, Range(MIN_FPS, MAX_FPS)] = 24.0
    frames: Annotated[int, Range(4, MAX_SIZE)] = 256
    encoders: EncoderNames = EncoderNames()
    representation: Literal["camera", "grounded"] = "camera"
    large_motion_fraction: Share = 0.5
    large_motion_share: Share = 0.6
    clip_gradient: Weight = 0.0
    ema_decay: Share = 0.9999
    export_float16: bool = False
    conditions: Conditioning = Conditioning()
    extra_conditions: Mapping[str, Callable[..., Any]] = dataclasses.field(default_factory=dict)
    diffusion: Diffusion = Diffusion()
    sampling: Sampling = Sampling()
    classifier: ClassifierTraining = ClassifierTraining()

    steps: Count = 1_200_000
    batch_size: Count = 128
    learning_rate: Weight = 2e-4
    log_every: Count = 500
    checkpoint_every: Count = 20_000

    def __post_init__(self) -> None:
        check_rules({"model must be move_in_2d": self.model == "move_in_2d"})
        self.complete_network(nn.Module)
        self.complete_loss({"mse": 1.0} | dict.fromkeys(BODY_TERMS, 0.0))
        encoders, drops = self.encoders, self.conditions
        widths = [width.strip() for width in str(self.classifier.widths).split(",")]
        rules = {
            "encoders.rows must divide 12": 12 % encoders.rows == 0,
            "encoders.columns must divide 20": 20 % encoders.columns == 0,
            "encoders.text and encoders.scene must each be a name or a folder": (
                encoders.text and encoders.scene
            ),
            "the conditions' drops must add up to less than 1": (
                drops.drop_both + drops.drop_text + drops.drop_scene < 1
            ),
            "classifier.widths must be like 16,32": all(
                re.fullmatch("[0-9]{1,5}", width) and 0 < int(width) <= MAX_SIZE for width in widths
            ),
            "the names of extra_conditions must be letters, digits and underscores": all(
                re.fullmatch(r"\w+", name) for name in self.extra_conditions
            ),
        }
        for term in (term for term in BODY_TERMS if self.loss[term]):
            rules[f"loss.{term} needs the grounded representation"] = (
                self.representation == "grounded"
            )
        check_rules(rules | (self._denoiser_rules() if issubclass(self.module, Denoiser) else {}))

    def _denoiser_rules(self) -> dict[str, Any]:
        network = self.make_network()
        return {
            "network.frames_per_token must divide frames": not self.frames
            % network.frames_per_token,
            "network.heads must divide the width": not network.width % network.heads,
            "network.width must be a multiple of 4": not network.width % 4,
            "network.text can be adaln only if the timestep is": (
                network.timestep == "adaln" or network.text != "adaln"
            ),
        }

    @property
    def module(self) -> Any:
        return self.network_class or Denoiser

    @property
    def features(self) -> ModuleType:
        """The module of the `representation`."""
        return _REPRESENTATIONS[self.representation]

    @property
    def shown(self) -> Conditioning:
        """`conditions`, less the `Directions` where the network or representation has no use for
        them."""
        if self.representation == "grounded" and takes(self.module, "directions"):
            return self.conditions
        return dataclasses.replace(self.conditions, floor=False, known_share=0.0)

    def make_network(self) -> Denoiser:
        """The Linen module, as inference uses it."""
        return self.module(**self.network)

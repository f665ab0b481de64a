"""What a program must define for each kind of task, and how its result becomes arrays."""

import abc
import traceback
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from evojax_elm.core.encoding import Encoding
from evojax_elm.core.errors import ConfigurationError
from evojax_elm.core.spec import Spec
from evojax_elm.encodings.retouch import Retouched, Retouching
from evojax_elm.encodings.vector import Vector
from evojax_elm.programs.sandbox.running import ProgramError, RunningProgram, printable
from evojax_elm.programs.task import Verdict, Verdicts
from evojax_elm.sodarace import Walker, Walkers
from evojax_elm.sodarace.walker import MAX_AMPLITUDE, MAX_JOINTS, MAX_LINKS_A_JOINT

_LONGEST_FEEDBACK, _SKETCH = 2000, 4
_UNIT_ACROSS, _UNIT_UP = 6.82, 7.04  # Of `add_joint`, in world units.

_WALKER = """\
def make_walker():
    wc = walker_creator()
    back = wc.add_joint(0, 0)
    front = wc.add_joint(10, 0)
    top = wc.add_joint(5, 6)
    wc.add_muscle(back, front, 5.0, 0.0)
    wc.add_muscle(front, top, 2.0, 0.25)
    wc.add_muscle(top, back, 2.0, 0.5)
    return wc.get_walker()
"""
_PICTURE = """\
def draw():
    picture = np.zeros(({height}, {width}, 3))
    for y in range({height}):
        for x in range({width}):
            if abs(x - {x}) + abs(y - {y}) <= {reach}:
                picture[y, x] = (120, 120, 120)
    return picture
"""


class Contract(abc.ABC):
    """What a program defines for one kind of task.

    Attributes:
        rules: What the model is told besides the instruction.
    """

    default_encoding: ClassVar[Encoding]
    refines: ClassVar[bool] = True
    seed_program: str | None = None
    instruction: str | None = None
    rules: str = ""

    def __init__(self, task: Any, encoding: Any, blank: Any) -> None:
        """`blank` is a genome of that encoding, all zeros."""
        self.task, self.spec, self.encoding, self.blank = task, task.spec, encoding, blank

    @abc.abstractmethod
    def build(self, program: RunningProgram) -> tuple[Any, str]:
        """The genome, and feedback for the model; or a `ProgramError`."""


class WalkerContract(Contract):
    # With room for all the muscles that OpenELM's rules allow so many joints.
    default_encoding = Walkers(max_muscles=MAX_JOINTS * MAX_LINKS_A_JOINT // 2)
    seed_program = _WALKER
    instruction = "Make a two-dimensional walker that travels as far as it can on flat ground."

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.rules = (
            "make_walker() returns wc.get_walker(). The only other methods are wc.add_joint(x, y), "
            "with y up, and wc.add_muscle(joint, joint, amplitude, phase), with an amplitude from "
            f"0 to {MAX_AMPLITUDE:g} and a phase from 0 to 1. Use at most "
            f"{self.encoding.max_joints} joints, each with at most {MAX_LINKS_A_JOINT} muscles, "
            f"within {self.spec.max_width / _UNIT_ACROSS:.1f} across and "
            f"{self.spec.max_height / _UNIT_UP:.1f} high."
        )

    def build(self, program: RunningProgram) -> tuple[Walker, str]:
        match program.make_walker():
            case {"joints": list(joints), "muscles": list(muscles)}:
                muscles = [each for each in muscles if not _is_loop(each)]  # OpenELM skips them.
            case _:
                raise ProgramError("make_walker() must return wc.get_walker()")
        room = {"max_joints": self.encoding.max_joints, "max_muscles": self.encoding.max_muscles}
        try:
            walker = Walker.from_dict({"joints": joints, "muscles": muscles}, **room)
        except ConfigurationError as error:
            raise ProgramError(printable(str(error).partition(";")[0])) from None
        sizes = dict(zip(("height", "width", "mass"), jax.device_get(_sizes(walker)), strict=True))
        for name, size in sizes.items():
            if size > (most := getattr(self.spec, f"max_{name}")):
                raise ProgramError(f"the walker's {name} is {size / most:.2f} times the limit")
        return jax.device_get(walker), ""


class PictureContract(Contract):
    default_encoding = Retouching()

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        height, width = self.spec.height, self.spec.width
        place = {"x": width // 3, "y": 3 * height // 8, "reach": min(height, width) // 6}
        self.seed_program = _PICTURE.format(height=height, width=width, **place)
        self.rules = f"draw() returns an array of shape {(height, width, 3)}, from 0 to 255."
        if (target := getattr(self.task, "target_img", None)) is not None:
            self.instruction = (
                "Draw a picture that matches a target. On a coarse grid, from the top row down, "
                f"the target's mean colours are:\n{_sketch(np.asarray(target))}"
            )

    def build(self, program: RunningProgram) -> tuple[Retouched, str]:
        picture = numbers(program.draw(), self.blank.canvas.shape, "draw()'s result")
        return self.blank.replace(canvas=picture.clip(0, 255).round().astype(np.uint8)), ""


class ArrayContract(Contract):
    default_encoding = Vector()

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.rules = f"build() returns an array of shape {self.spec.shape}."

    def build(self, program: RunningProgram) -> tuple[np.ndarray, str]:
        array = numbers(program.build(), self.spec.shape, "build()'s result")
        low, high = map(np.asarray, self.spec.bounds or (array, array))
        for at in map(tuple, np.argwhere((array < low) | (array > high))[:1].tolist()):
            raise ProgramError(
                f"{array[at]:g} at {list(at)} is outside {low[at]:g} to {high[at]:g}"
            )
        return array, ""


class EvaluatorContract(Contract):
    default_encoding = Verdicts()
    refines = False

    def build(self, program: RunningProgram) -> tuple[Verdict, str]:
        try:
            said = self.task.evaluator(program)
        except ProgramError:
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__} in {place.name}, line {place.lineno}: {error}"
            raise ProgramError(printable(f"the evaluator raised {cause}")) from error
        said = said if isinstance(said, dict) else {"fitness": said}
        is_described = self.spec.descriptor_bounds is not None
        if said.keys() - {"feedback"} != {"fitness", *["descriptor"] * is_described}:
            raise ProgramError(
                f"the evaluator gave {', '.join(map(str, said))}; give fitness, feedback if you "
                "like, and descriptor exactly if there are descriptor_bounds"
            )
        verdict = self.blank.replace(fitness=numbers(said["fitness"], (), "the fitness"))
        if is_described:
            shape = verdict.descriptor.shape
            verdict = verdict.replace(
                descriptor=numbers(said["descriptor"], shape, "the descriptor")
            )
        return verdict, printable(str(said.get("feedback") or ""), _LONGEST_FEEDBACK)


def contract_for(spec: Spec, task: str = "the task") -> type[Contract]:
    for kind in (WalkerContract, PictureContract, ArrayContract, EvaluatorContract):
        if isinstance(spec, kind.default_encoding.accepts):
            return kind
    raise ConfigurationError(
        f"ELM's programs build walkers, pictures or arrays, but {task} takes {spec.takes}; try "
        f"{spec.remedy}, or score programs yourself with a ProgramTask"
    )


def numbers(value: Any, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Finite floats of this shape, as the device will hold them."""
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise ProgramError(f"{name} is a {type(value).__name__} that is no array of numbers")
    if array.shape != shape and not array.size == np.prod(shape) == 1:
        raise ProgramError(f"{name} has shape {array.shape}, not {shape}")
    with np.errstate(over="ignore"):
        array = array.astype(jnp.result_type(float)).reshape(shape)
    if not np.isfinite(array).all():
        raise ProgramError(f"{name} is not finite")
    return array


@jax.jit
def _sizes(walker: Walker) -> jax.Array:
    return jnp.stack([walker.height, walker.width, walker.mass])


def _is_loop(muscle: Any) -> bool:
    match muscle:
        case [int(first), int(second), _]:
            return first == second
    return False


def _sketch(target: np.ndarray) -> str:
    def cut(picture: np.ndarray, axis: int) -> list[np.ndarray]:
        return np.array_split(picture, min(_SKETCH, picture.shape[axis]), axis)

    rows = ([block.mean((0, 1)).round().astype(int) for block in cut(x, 1)] for x in cut(target, 0))
    return "\n".join(" ".join(str(tuple(each.tolist())) for each in row) for row in rows)

"""The page's figures."""

from collections.abc import Sequence

from markupsafe import Markup

from kernelbandits import Best, Diagnosis
from kernelbandits._templates import fill
from kernelbandits.plot._scene import Scene
from kernelbandits.plot.report.pictures import picture_of_check, picture_of_front, pictures


def figure_sections(scene: Scene, diagnosis: Diagnosis, is_live: bool) -> Markup:
    """The results over time, the effects and the strongest pair, under their headings; nothing before any result."""
    setup = scene.setup
    ranking = list(diagnosis.importance) if setup.goal.objectives[0].affine else []
    drawn = pictures(scene, ranking) if len(scene.rewards) and len(setup.objective) <= 1 else None
    values = {"scene": scene, "setup": setup, "reward": scene.label, "best": scene.best}
    return Markup(fill(__package__, "figures.html", drawn=drawn, level=f"{1 - scene.delta:.0%}", **values))


def check_figure(scene: Scene, name: str, diagnosis: Diagnosis, is_live: bool) -> Markup:
    """One metric's results against their predictions."""
    image = Markup('<figure><img src="{}" alt="{} as measured, against its prediction"></figure>')
    return image.format(picture_of_check(name, diagnosis), name)


def front_figure(scene: Scene, front: Sequence[Best], is_live: bool) -> Markup:
    """The trade-off between the first two objectives."""
    image = Markup('<figure><img src="{}" alt="The trade-off between the first two objectives"></figure>')
    return image.format(picture_of_front(scene, front))

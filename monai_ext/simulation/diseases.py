"""Random eyes: which lesions occur together, how large they are and how often."""

from collections.abc import Callable
from dataclasses import dataclass, field

from monai_ext.errors import UserError
from monai_ext.simulation.draws import Draw, Mound
from monai_ext.simulation.eye import Eye
from monai_ext.simulation.marks import Exudates, Floaters, Hole, Membrane, Opacity, Vessels
from monai_ext.simulation.oedema import BOTH, GANGLION, INNER, OUTER, Oedema
from monai_ext.simulation.retina import Choroid, OpticDisc, Retina
from monai_ext.simulation.section import Feature
from monai_ext.simulation.subretinal import (
    Atrophy,
    Draping,
    HyperreflectiveMaterial,
    PigmentDetachment,
    SubretinalFluid,
)

Place = tuple[float, float]


@dataclass
class Disease:
    """The features of a disease, from Bruch's membrane upwards, and where it is worst."""

    focus: Place
    features: list[Feature] = field(default_factory=list)


def healthy(draw: Draw, fovea: Place) -> Disease:
    """No lesion, though some have a membrane or a thick, dry retina."""
    disease = Disease(fovea)
    if draw.chance(0.2):
        swelling = Mound(draw.near(fovea, 0.7), draw.between(1, 3), draw.between(0.01, 0.09), 2)
        disease.features += [Oedema(draw, swelling, rows=[]), Exudates(draw, fovea, 1.2)]
    return disease


def oedema(draw: Draw, fovea: Place) -> Disease:
    """Diabetic or venous macular oedema."""
    focus = draw.near(fovea, 0.15 if draw.chance(0.55) else 0.9)
    disease = Disease(focus)
    height = draw.scale(0.025, 0.55)
    if draw.chance(0.4 if height > 0.15 else 0.07):
        pool = _mound(draw, draw.near(focus, 0.15), (0.12, 1), (0.1, 0.45), 0.4)
        disease.features.append(SubretinalFluid(draw, [pool]))
    if draw.chance(0.07):
        disease.features.append(
            Atrophy(draw, [Mound(draw.near(focus, 1.5), draw.scale(0.1, 0.6), 1) for _ in range(4)])
        )
    disease.features.append(_cysts(draw, focus, height))
    if draw.chance(0.3):
        disease.features.append(_cysts(draw, (draw.between(-3, 3), focus[1]), draw.scale(0.02, 0.15)))
    if draw.chance(0.55):
        disease.features.append(Exudates(draw, focus, draw.between(0.4, 1.5)))
    return disease


def drusen(draw: Draw, fovea: Place) -> Disease:
    """Dry macular degeneration: drusen from tiny to confluent, and atrophy."""
    largest, spread = draw.scale(0.09, 0.45), draw.between(0.5, 1.6)
    mounds = [
        _mound(draw, draw.near(fovea, spread), (0.05, largest), (0.14, 0.6), 0.16)
        for _ in range(int(draw.scale(6, 50) * spread / largest))
    ]
    lifted = PigmentDetachment(draw, mounds, light=draw.between(0.4, 0.9), roughness=draw.between(0, 0.12))
    disease = Disease(fovea, [lifted])
    if draw.chance(0.22):
        disease.features.append(
            Atrophy(draw, [Mound(draw.near(fovea, 0.8), draw.scale(0.15, 1.6), 1) for _ in range(2)])
        )
    if draw.chance(0.2):
        disease.features.append(Exudates(draw, fovea, 0.7))
    return disease


def neovascular(draw: Draw, fovea: Place) -> Disease:
    """Wet macular degeneration: a detachment, SHRM or a scar, often with fluid."""
    focus = draw.near(fovea, 0.45)
    disease = Disease(focus, drusen(draw, fovea).features[:1] if draw.chance(0.3) else [])
    scar = draw.chance(0.3)
    detached = draw.chance(0.3 if scar else 0.75)
    if detached:
        serous = draw.chance(0.3)
        slopes = (0.15, 0.6) if serous else (0.04, 0.4)
        mounds = [_mound(draw, draw.near(focus, 0.4), (0.25, 1.7), slopes, 0.55) for _ in range(draw.count(1, 3))]
        light = draw.between(0.03, 0.3) if serous else draw.between(0.35, 0.78)
        roughness = draw.between(0, 0.06) if serous else draw.between(0.08, 0.38)
        disease.features.append(PigmentDetachment(draw, mounds, light=light, roughness=roughness))
    if scar or not detached or draw.chance(0.35):
        radii = (0.6, 2.6) if scar else (0.25, 1.3)
        mounds = [_mound(draw, draw.near(focus, 0.3), radii, (0.05, 0.35), 0.42) for _ in range(draw.count(1, 2))]
        disease.features.append(HyperreflectiveMaterial(draw, mounds, scar=scar))
    if draw.chance(0.25 if scar else 0.6):
        pools = [_mound(draw, draw.near(focus, 0.6), (0.3, 2), (0.05, 0.3), 0.35) for _ in range(draw.count(0, 2))]
        disease.features.append(SubretinalFluid(draw, pools, tented=not pools or draw.chance(0.4)))
    if draw.chance(0.35 if scar else 0.08):
        disease.features.append(Atrophy(draw, [Mound(draw.near(focus, 1), draw.scale(0.4, 2), 1)]))
    if draw.chance(0.45):
        disease.features.append(_cysts(draw, draw.near(focus, 0.3), draw.scale(0.03, 0.35)))
    if draw.chance(0.35):
        disease.features.append(Exudates(draw, focus, 0.8))
    return disease


def detachment(draw: Draw, fovea: Place) -> Disease:
    """Serous detachment of the retina, from a shallow bleb to one that is wider than the scan."""
    focus = draw.near(fovea, 0.3 if draw.chance(0.5) else 1.2)
    disease = Disease(focus)
    if draw.chance(0.25):
        blister = _mound(draw, draw.near(focus, 0.3), (0.12, 0.6), (0.2, 0.6), 0.3)
        disease.features.append(PigmentDetachment(draw, [blister], light=draw.between(0.03, 0.3), roughness=0.02))
    disease.features.append(SubretinalFluid(draw, [_mound(draw, focus, (0.4, 4), (0.06, 0.35), 0.6)]))
    if draw.chance(0.55):
        disease.features.append(_cysts(draw, draw.near(focus, 0.8), draw.scale(0.05, 0.4)))
    return disease


def hole(draw: Draw, fovea: Place) -> Disease:
    """A macular hole with cysts in its rim."""
    rim = Mound(fovea, draw.between(0.7, 1.5), draw.between(0.08, 0.3), 1.5)
    return Disease(fovea, [Oedema(draw, rim, rows=[INNER, OUTER], tone=draw.between(0, 0.1)), Hole(draw, fovea)])


def all_lesions(draw: Draw, fovea: Place) -> Disease:
    """One plain lesion of each class, long enough across the B-scans for a raster of any density to cut them all."""
    # Shuffled sites, so that a lesion's place along the B-scan does not give its class away.
    sites = draw.rng.permutation([-1.7, 0, 1.7]) + draw.rng.uniform(-0.2, 0.2, 3)

    def mound(x: float, radius: float, height: float) -> Mound:
        return Mound((x, draw.between(-0.3, 0.3)), radius, draw.around(height, 0.1), 1, draw.between(2, 2.5) / radius)

    swelling = mound(draw.between(-1.2, 1.2), 1.4, 0.24)
    features = [
        PigmentDetachment(draw, [mound(sites[0], 0.7, 0.18)], light=0.2, roughness=0.03),
        HyperreflectiveMaterial(draw, [mound(sites[1], 0.7, 0.13)], scar=False),
        SubretinalFluid(draw, [mound(sites[2], 0.9, 0.15)]),
        Oedema(draw, swelling, rows=[INNER, OUTER], giants=1, tone=0.03),
    ]
    return Disease(swelling.centre, features)


DISEASES: dict[str, tuple[Callable[[Draw, Place], Disease], float]] = {
    "healthy": (healthy, 0.16),
    "oedema": (oedema, 0.35),
    "drusen": (drusen, 0.17),
    "neovascular": (neovascular, 0.22),
    "detachment": (detachment, 0.08),
    "hole": (hole, 0.02),
    "all lesions": (all_lesions, 0.0),
}
"""By name: how to draw it, and its share of random eyes."""


def random_eye(seed: int, disease: str | None = None, *, fovea: Place | None = None) -> Eye:
    """Draw an eye.

    Args:
        disease: one of `DISEASES`; by default a random one.
        fovea: (x, y) in mm from the middle of the field; by default some 0.15 mm from it.

    Example:
        >>> random_eye(0, "oedema").section(middle=(0, 0), shape=(256, 300), step=(0.008, 0.02)).label.shape
        (256, 300)
    """
    draw = Draw(seed)
    if disease is None:
        disease = str(draw.rng.choice(list(DISEASES), p=[share for _, share in DISEASES.values()]))
    if disease not in DISEASES:
        raise UserError(f"The simulator has no disease {disease!r}. Choose one of: {', '.join(DISEASES)}.")
    drawn_fovea, nasal = draw.near((0, 0), 0.15), 1 if draw.chance(0.5) else -1
    fovea = fovea or drawn_fovea
    retina, ill = Retina(draw, fovea, nasal), DISEASES[disease][0](draw, fovea)
    disc = OpticDisc(draw, draw.near((fovea[0] + 4.4 * nasal, fovea[1] + 0.3), 0.2))
    features = [Choroid(draw), *ill.features, Draping(draw), disc, Vessels(draw, fovea)]
    if draw.chance(0.3):
        features.append(Membrane(draw, epiretinal=False))
    if draw.chance(0.15):
        features.append(Membrane(draw, epiretinal=True))
    if draw.chance(0.25) and disease != "all lesions":
        features.append(Floaters())
    if draw.chance(0.15) and disease in ("oedema", "detachment"):
        features.append(Opacity(draw, ill.focus))
    return Eye(retina, features, ill.focus, draw.seed())


def _mound(draw: Draw, centre: Place, radii: Place, slopes: Place, tallest: float) -> Mound:
    """A mound with a radius within `radii`, and a height of that times one of `slopes`."""
    radius = draw.scale(*radii)
    return Mound(centre, radius, min(radius * draw.scale(*slopes), tallest), draw.between(0.55, 1.8))


def _cysts(draw: Draw, centre: Place, height: float) -> Oedema:
    radius = min(height**0.5 * draw.scale(1.6, 8), 4.5)
    layouts = [[INNER, OUTER], [INNER], [OUTER], [BOTH], [GANGLION, INNER, OUTER]]
    rows = layouts[draw.rng.choice(len(layouts), p=[0.5, 0.2, 0.14, 0.08, 0.08])]
    diffuse = height > 0.07 and OUTER in rows and draw.chance(0.3)
    return Oedema(
        draw,
        Mound(centre, radius, height, draw.between(1.3, 4)),
        rows=rows,
        giants=draw.count(1, 3) if draw.chance(0.45) else 0,
        tone=draw.between(0.08, 0.32) if diffuse or draw.chance(0.42) else draw.between(0, 0.09),
        diffuse=diffuse,
    )

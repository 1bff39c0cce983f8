"""`python -m monai_ext.runs.starter STARTER_RUN SCOUT_RUN` joins two runs into the bundle's own model."""

import argparse
from pathlib import Path

from monai_ext.classes import LESIONS, OUTSIDE
from monai_ext.errors import UserError
from monai_ext.locations import BUNDLE
from monai_ext.networks.scouted import ScoutedUNet, Sight
from monai_ext.runs.files import write_json
from monai_ext.runs.model import DESCRIPTION, WEIGHTS, Model
from monai_ext.runs.storage import save_tensors


def join_runs(starter_run: Path, scout_run: Path, bundle: Path = BUNDLE) -> None:
    """Write the weights and the description of a `ScoutedUNet` into `bundle`.

    Args:
        starter_run: trained with `--recipe starter`, or a bundle whose scout is to be replaced.
        scout_run: trained with `--recipe scout`.
    """
    starter, scout = Model(starter_run), Model(scout_run)
    if starter.outputs != (*LESIONS.names, *OUTSIDE):
        raise UserError(f"{starter_run}: was not trained with --recipe starter. Give the starter's run first.")
    if scout.outputs != tuple(sight.name.lower().replace("_", " ") for sight in Sight):
        raise UserError(f"{scout_run}: was not trained with --recipe scout. Give the scout's run second.")

    arguments = _arguments(starter) | {"scout": _arguments(scout)}
    joined = ScoutedUNet(**arguments)
    weights = starter.load_into(starter.network()).state_dict()
    joined.load_state_dict(weights | scout.load_into(scout.network()).state_dict(prefix="scout."))
    network = {"_target_": "monai_ext.networks.ScoutedUNet", **arguments}
    save_tensors(joined.state_dict(), bundle / WEIGHTS)
    write_json(bundle / DESCRIPTION, starter.description | {"network": network})


def _arguments(model: Model) -> dict:
    return {key: value for key, value in model.description["network"].items() if key != "_target_"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m monai_ext.runs.starter", description=__doc__)
    parser.add_argument("starter_run", type=Path, metavar="STARTER_RUN")
    parser.add_argument("scout_run", type=Path, metavar="SCOUT_RUN")
    try:
        join_runs(**vars(parser.parse_args()))
    except UserError as error:
        parser.exit(1, f"error: {error}\n")
    print(f"Wrote {BUNDLE / WEIGHTS} and {BUNDLE / DESCRIPTION}.")


if __name__ == "__main__":
    main()

import numpy as np


def export(path, nm, *frames, heading="Wavelength;Sample"):
    """Save as a German Windows PC would."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (
        ";".join([f"{row[0]:.4f}", *(f"{value:g}" for value in row[1:])])
        for row in np.c_[nm, *frames].tolist()
    )
    path.write_text("\r\n".join([heading, *rows, ""]).replace(".", ","), encoding="utf-8")
    return path

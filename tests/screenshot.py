"""`python tests/screenshot.py` draws docs/figures/page.png, from a simulated campaign."""

import math
import shutil
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from serving import Server

import kernelbandits as kb

PEAKS = {"water": 25, "ethanol": 60, "toluene": 45, "DMF": 80}

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    space = {"solvent": kb.Choice(list(PEAKS)), "temperature": kb.Real(30, 120, step=5), "hours": kb.Integer(1, 12)}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        with kb.Bandit(space, metrics=["yield"], storage=Path(folder, "study.db"), rng=0) as bandit:
            for _ in range(6):
                for trial in bandit.ask_batch(4):
                    solvent, temperature, hours = trial.params.values()
                    mean = PEAKS[solvent] * math.exp(-(((temperature - 90) / 50) ** 2)) * hours / (hours + 1)
                    bandit.tell(trial, round(mean + rng.normal(0, 2), 1))
            bandit.ask_batch(3)
        with Server(Path(folder, "study.db")) as server:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1700, "height": 1030})
            page.goto(server.url)
            page.screenshot(path=Path(__file__).parent.parent / "docs" / "figures" / "page.png")
